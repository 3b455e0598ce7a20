// Package workload knows where each built-in kind keeps its pods' description.
package workload

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kinds that several packages treat specially. A custom kind of the same name is none of them.
var (
	Pod                   = schema.GroupKind{Kind: "Pod"}
	PodTemplate           = schema.GroupKind{Kind: "PodTemplate"}
	ReplicationController = schema.GroupKind{Kind: "ReplicationController"}
	Deployment            = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	ReplicaSet            = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	StatefulSet           = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	DaemonSet             = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	Job                   = schema.GroupKind{Group: "batch", Kind: "Job"}
	CronJob               = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	ConfigMap             = schema.GroupKind{Kind: "ConfigMap"}
	Secret                = schema.GroupKind{Kind: "Secret"}
	Service               = schema.GroupKind{Kind: "Service"}
	Claim                 = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Definition            = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// KindOf is object's group and kind.
func KindOf(object *unstructured.Unstructured) schema.GroupKind {
	return object.GroupVersionKind().GroupKind()
}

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
