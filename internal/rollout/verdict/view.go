package verdict

import (
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// View gives a rule the objects related to its subject. Objects that are still being listed, or that the user
// may not list, come back empty, so a rule must never take an empty answer as a sign of health.
type View interface {
	// Pods and ReplicaSets return those that owner controls, sorted by name.
	Pods(owner types.UID) []*corev1.Pod
	ReplicaSets(owner types.UID) []*appsv1.ReplicaSet
	// Events returns an object's events that have one reason.
	Events(object types.UID, reason string) []*corev1.Event
	// SelectedPods returns the pods that carry the labels. loading says that they have not been listed yet.
	SelectedPods(labels map[string]string) (pods []*corev1.Pod, loading bool)
	// TargetWorkload returns a workload that is awaited together with the subject and whose pods will carry the
	// labels, or nil.
	TargetWorkload(labels map[string]string) *unstructured.Unstructured
	// Workloads returns the namespace's Deployments and StatefulSets whose pods carry the labels.
	Workloads(labels map[string]string) []*unstructured.Unstructured
	// Autoscalers returns the HPAs that scale a workload. loading says that they have not been listed yet.
	Autoscalers(kind, name string) (found []*autoscalingv2.HorizontalPodAutoscaler, loading bool)
	// PendingPrunes returns the objects that will be pruned once the subject is ready.
	PendingPrunes() []PendingPrune
	// OldRestarts is how many of a container's restarts came before a change that may have fixed it.
	OldRestarts(pod *corev1.Pod, container corev1.ContainerStatus) int32
	// CrashExcuse says why a container's crash loop may yet end by itself, or is "".
	CrashExcuse(pod *corev1.Pod, container corev1.ContainerStatus) string
	Node(name string) *corev1.Node
	// StorageClasses returns them all; known is false if they have not been read.
	StorageClasses() (classes []*storagev1.StorageClass, known bool)
}
