package kube

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Finished reports whether a Pod or a Job is over, and how. No other kind ever is.
func Finished(object *unstructured.Unstructured) (finished, succeeded bool) {
	switch KindOf(object) {
	case Pod:
		phase := corev1.PodPhase(StringAt(object.Object, "status", "phase"))
		return phase == corev1.PodSucceeded || phase == corev1.PodFailed, phase == corev1.PodSucceeded
	case Job:
		isTrue := func(wanted batchv1.JobConditionType) bool {
			return slices.ContainsFunc(ItemsAt(object.Object, "status", "conditions"), func(condition map[string]any) bool {
				return condition["type"] == string(wanted) && condition["status"] == string(corev1.ConditionTrue)
			})
		}
		succeeded = isTrue(batchv1.JobComplete)
		return succeeded || isTrue(batchv1.JobFailed), succeeded
	}
	return false, false
}

// IsActive reports whether a pod has neither ended nor been deleted. Controllers replace all others.
func IsActive(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
}

// IsReady reports whether a pod is active and ready.
func IsReady(pod *corev1.Pod) bool {
	return IsActive(pod) && PodCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// PodCondition is a pod's condition of one type, or the zero condition.
func PodCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == conditionType {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// Containers lists the statuses of a pod's containers, init containers first.
func Containers(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// IsRunning reports whether a Pod or Job has begun and not ended. A Pod that has no node has done nothing yet, and might never.
func IsRunning(object *unstructured.Unstructured) bool {
	if finished, _ := Finished(object); finished || object.GetDeletionTimestamp() != nil {
		return false
	}
	return KindOf(object) == Job || StringAt(object.Object, "spec", "nodeName") != ""
}
