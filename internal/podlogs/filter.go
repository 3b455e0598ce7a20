package podlogs

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// Filter says which of a pod's lines are wanted. Its zero value takes all those of each container's current run.
type Filter struct {
	Container string
	Since     time.Time // by the cluster's clock
	Tail      *int64    // of each container
	Previous  bool      // the run before the last restart
}

func (f Filter) shows(container string) bool { return f.Container == "" || f.Container == container }

// Containers names the containers of a pod that have a log to show, in the order in which they start.
func (f Filter) Containers(pod *corev1.Pod) (names []string) {
	for _, c := range kube.Containers(pod) {
		if f.shows(c.Name) && hasRun(c) && (!f.Previous || c.LastTerminationState.Terminated != nil) {
			names = append(names, c.Name)
		}
	}
	return names
}

// start is when the run of a container that is shown began. It is zero if none is.
func (f Filter) start(c corev1.ContainerStatus) time.Time {
	state := c.State
	if f.Previous || state.Waiting != nil {
		state = c.LastTerminationState
	}
	switch ended := state.Terminated; {
	case !f.shows(c.Name):
	case state.Running != nil:
		return state.Running.StartedAt.Time
	case ended != nil && ended.StartedAt.Unix() > 0:
		return ended.StartedAt.Time
	case ended != nil:
		return ended.FinishedAt.Time // it could not start
	}
	return time.Time{}
}

func hasRun(c corev1.ContainerStatus) bool {
	return c.State.Running != nil || c.State.Terminated != nil || c.LastTerminationState.Terminated != nil
}

// Source is the prefix of a container's lines.
func Source(pod *corev1.Pod, container string) string {
	if len(pod.Spec.InitContainers)+len(pod.Spec.Containers) > 1 {
		return pod.Name + "/" + container
	}
	return pod.Name
}

// sinceTime is sent in whole seconds, so the lines are compared again with isBefore.
func sinceTime(from time.Time) *metav1.Time {
	if from.IsZero() {
		return nil
	}
	return &metav1.Time{Time: from}
}

func isBefore(at, from time.Time) bool { return !at.IsZero() && at.Before(from) }
