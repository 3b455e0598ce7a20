package verdict

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// Withheld stands in for a pod's text when its Secrets could not be masked.
const Withheld = "(not shown, as it may quote a Secret that could not be masked)"

// HasMessage reports whether a pod's status holds any free text that a verdict might quote.
func HasMessage(pod *corev1.Pod) bool {
	return pod.Status.Message != "" || len(runtimeMessages(pod)) > 0 || slices.ContainsFunc(kube.Containers(pod), func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && c.State.Waiting.Message != ""
	})
}

// WithoutRuntimeMessages returns a copy of pod without the container runtime's errors, which can quote a command
// or a variable with its Secrets filled in. Messages about images, scheduling and missing Secrets cannot.
func WithoutRuntimeMessages(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	for _, message := range runtimeMessages(pod) {
		*message = Withheld
	}
	return pod
}

func runtimeMessages(pod *corev1.Pod) (messages []*string) {
	for _, container := range kube.Containers(pod) {
		if state := container.State.Waiting; state != nil && state.Reason == "CreateContainerError" && !isSlowNode(state.Message) {
			messages = append(messages, &state.Message)
		}
		for _, end := range []*corev1.ContainerStateTerminated{container.State.Terminated, container.LastTerminationState.Terminated} {
			if end != nil && neverStarted(end) {
				messages = append(messages, &end.Message)
			}
		}
	}
	return messages
}

func neverStarted(end *corev1.ContainerStateTerminated) bool {
	return end.Reason == "StartError" || end.Reason == "ContainerCannotRun"
}
