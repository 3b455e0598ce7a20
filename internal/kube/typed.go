package kube

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Typed converts an object to its Go type, without its managed fields, which cost more than all the rest.
func Typed[T any](object *unstructured.Unstructured) (*T, error) {
	fields := maps.Clone(object.Object)
	if metadata, ok := fields["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		delete(metadata, "managedFields")
		fields["metadata"] = metadata
	}
	var typed T
	return &typed, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &typed)
}
