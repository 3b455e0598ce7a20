package rollout

import (
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// Working reports whether a Pod, or any pod of a Job, has a running container.
func (w Watcher) Working(ctx context.Context, podOrJob *unstructured.Unstructured) (bool, error) {
	if kube.KindOf(podOrJob) == kube.Pod {
		pod, err := kube.Typed[corev1.Pod](podOrJob)
		return err == nil && hasRunningContainer(pod), err
	}
	job, err := kube.Typed[batchv1.Job](podOrJob)
	if err != nil {
		return false, err
	}
	options := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(job.Spec.Selector)}
	pods, err := w.Cluster.Core.Pods(job.Namespace).List(ctx, options)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return metav1.IsControlledBy(&pod, job) && hasRunningContainer(&pod)
	}), nil
}

func hasRunningContainer(pod *corev1.Pod) bool {
	// An evicted pod can keep its containers' last statuses.
	return pod.Status.Phase != corev1.PodFailed &&
		slices.ContainsFunc(kube.Containers(pod), func(container corev1.ContainerStatus) bool { return container.State.Running != nil })
}
