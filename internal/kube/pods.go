package kube

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// DefaultContainerKey is kubectl's annotation for the container that matters most in a pod.
const DefaultContainerKey = "kubectl.kubernetes.io/default-container"

// RevisionKey is the annotation in which the Deployment controller counts rollouts.
const RevisionKey = "deployment.kubernetes.io/revision"

// RestartedAtKey is the pod annotation by which `kubectl rollout restart` replaces a workload's pods.
const RestartedAtKey = "kubectl.kubernetes.io/restartedAt"

// TemplatePaths lead to each template inside a kind, outermost first; the last is the pod template.
// Only a CronJob has two.
func TemplatePaths(kind schema.GroupKind) [][]string {
	switch kind {
	case Deployment, ReplicaSet, StatefulSet, DaemonSet, Job, ReplicationController:
		return [][]string{{"spec", "template"}}
	case CronJob:
		return [][]string{{"spec", "jobTemplate"}, {"spec", "jobTemplate", "spec", "template"}}
	case PodTemplate:
		return [][]string{{"template"}}
	}
	return nil
}

// LabelsPath leads to the labels of the template at path, or with no path to the object's own.
func LabelsPath(path []string) []string {
	return slices.Concat(path, []string{"metadata", "labels"})
}

// PodSpecPath leads to the pod spec inside a kind, or is nil if it has none.
func PodSpecPath(kind schema.GroupKind) []string {
	if kind == Pod {
		return []string{"spec"}
	}
	paths := TemplatePaths(kind)
	if paths == nil {
		return nil
	}
	return slices.Concat(paths[len(paths)-1], []string{"spec"})
}

// PodLabels are the labels that object's pods will carry. ok is false if it makes no pods.
func PodLabels(object *unstructured.Unstructured) (labels map[string]string, ok bool) {
	path := PodSpecPath(KindOf(object))
	if path == nil {
		return nil, false
	}
	labels, _, _ = unstructured.NestedStringMap(object.Object, LabelsPath(path[:len(path)-1])...)
	return labels, true
}

// PodSpecs returns the pod specs inside object, not copies. A custom kind may keep them anywhere under its spec.
func PodSpecs(object *unstructured.Unstructured) []map[string]any {
	kind := KindOf(object)
	if IsCustom(kind) {
		return findPodSpecs(object.Object["spec"])
	}
	if path := PodSpecPath(kind); path != nil {
		return []map[string]any{MapAt(object.Object, path...)}
	}
	return nil
}

func findPodSpecs(value any) (specs []map[string]any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			specs = append(specs, findPodSpecs(item)...)
		}
	case map[string]any:
		if len(ItemsAt(value, "containers")) > 0 {
			return []map[string]any{value}
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			specs = append(specs, findPodSpecs(value[key])...)
		}
	}
	return specs
}
