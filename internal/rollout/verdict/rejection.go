package verdict

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// rejectionLimit is long enough to include the retry that a ReplicaSet makes about 20 seconds after its first
// pod is rejected.
const rejectionLimit = 23 * time.Second

// rejectionFromConditions returns a fault if the API server rejects a ReplicaSet's pods. relatedPods are those
// that may soon free some quota.
func rejectionFromConditions(set *appsv1.ReplicaSet, relatedPods func() []*corev1.Pod) []Fault {
	for _, condition := range set.Status.Conditions {
		if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Status == corev1.ConditionTrue {
			return replicaFailure(condition.Message, condition.LastTransitionTime.Time, set.Status.Replicas, relatedPods())
		}
	}
	return nil
}

func replicaFailure(message string, began time.Time, created int32, relatedPods []*corev1.Pod) []Fault {
	if !isRejection(message) || quotaMayClear(message, relatedPods) {
		return nil
	}
	return []Fault{{
		Key:     fmt.Sprint("refused/", created), // Each pod that is created restarts the time limit.
		Message: "its pods are refused: " + oneLine(message),
		Began:   began,
		Limit:   rejectionLimit,
	}}
}

// rejectionFromEvents returns a fault if the API server rejects a controller's pods. It is for the kinds that
// report this only in events.
func rejectionFromEvents(owner types.UID, pods []*corev1.Pod, view View) []Fault {
	fault, found := faultFromEvents(view.Events(owner, "FailedCreate"), isRejection)
	// Controllers retry at about 10, 20 and 40 seconds.
	fault.RetryGrace = 15 * time.Second
	createdSince := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.CreationTimestamp.After(fault.Began) })
	if !found || createdSince || quotaMayClear(fault.Message, pods) {
		return nil
	}
	fault.Key, fault.Message = "refused", "its pods are refused: "+fault.Message
	return []Fault{fault}
}

// isRejection tells a pod that admission or validation rejected from a transient error.
func isRejection(message string) bool {
	return containsAny(message, "is forbidden", "denied", "is invalid") && !containsAny(message, "status unknown for quota")
}

// quotaMayClear reports whether an exceeded quota may soon have room, because pods are terminating or still
// starting.
func quotaMayClear(message string, pods []*corev1.Pod) bool {
	return strings.Contains(message, "exceeded quota") && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return isTerminating(pod) || (kube.IsActive(pod) && !kube.IsReady(pod))
	})
}
