package verdict

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// LastSeen is when an event last occurred, whichever API it was recorded through.
func LastSeen(event *corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	case !event.EventTime.IsZero():
		return event.EventTime.Time
	}
	return event.CreationTimestamp.Time
}

// EventMessage is an event's message without the prefix that marks aggregated events.
func EventMessage(event *corev1.Event) string {
	return strings.TrimSpace(strings.TrimPrefix(event.Message, "(combined from similar events): "))
}

// recurring makes a fault of the newest event that is grave. Events outlive their causes,
// so it is fatal only if it happens again after the patience has run out.
func recurring(events []*corev1.Event, grave func(message string) bool) (Fault, bool) {
	events = slices.DeleteFunc(slices.Clone(events), func(event *corev1.Event) bool { return !grave(event.Message) })
	if len(events) == 0 {
		return Fault{}, false
	}
	newest := slices.MaxFunc(events, func(a, b *corev1.Event) int { return LastSeen(a).Compare(LastSeen(b)) })
	seen := LastSeen(newest)
	return Fault{
		Message:  oneLine(EventMessage(newest)),
		Began:    seen,
		Attempt:  seen.UTC().String(),
		Patience: oneRetry,
	}, true
}

// mountFault is a missing ConfigMap, Secret or key in a volume, which no status shows.
func mountFault(pod *corev1.Pod, view View) (Fault, bool) {
	mountsConfiguration := slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.Secret != nil || volume.ConfigMap != nil ||
			(volume.Projected != nil && !strings.HasPrefix(volume.Name, "kube-api-access-"))
	})
	if !mountsConfiguration || pod.Spec.NodeName == "" || pod.Status.Phase != corev1.PodPending || pod.Status.PodIP != "" {
		return Fault{}, false
	}
	fault, found := recurring(view.Events(pod.UID, "FailedMount"), func(message string) bool {
		return containsAny(message, "references non-existent") ||
			(containsAny(message, `secret "`, `configmap "`) && strings.Contains(message, "not found"))
	})
	fault.Key, fault.Witness, fault.Began = string(pod.UID)+"/mount", pod, pod.CreationTimestamp.Time
	fault.Message = "a volume cannot be mounted: " + fault.Message
	return fault, found
}

// refusalFault is a controller's pods being turned away, for kinds that report it only in events.
func refusalFault(owner types.UID, pods []*corev1.Pod, view View) []Fault {
	fault, found := recurring(view.Events(owner, "FailedCreate"), isRefusal)
	// Controllers retry at about 10, 20 and 40 seconds.
	fault.Patience = 15 * time.Second
	createdSince := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.CreationTimestamp.After(fault.Began) })
	if !found || createdSince || quotaMayClear(fault.Message, pods) {
		return nil
	}
	fault.Key, fault.Message = "refused", "its pods are refused: "+fault.Message
	return []Fault{fault}
}

// isRefusal tells a decision against a pod from a failure to reach one.
func isRefusal(message string) bool {
	return containsAny(message, "is forbidden", "denied", "is invalid") && !containsAny(message, "status unknown for quota")
}

// quotaMayClear reports whether pods are on the move, so that a full quota may soon have room.
func quotaMayClear(message string, pods []*corev1.Pod) bool {
	return strings.Contains(message, "exceeded quota") && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return isTerminating(pod) || (kube.IsActive(pod) && !kube.IsReady(pod))
	})
}
