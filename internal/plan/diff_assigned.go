package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/kube"
)

const assigned = "(assigned by the server)"

var assignedFields = map[schema.GroupKind][]string{
	kube.Service: {"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"},
	kube.Job:     {"controller-uid", "batch.kubernetes.io/controller-uid"},
}

// maskAssigned replaces the values in planned that a dry run made up, and that the real write will not get.
func maskAssigned(planned map[string]any, before, template *unstructured.Unstructured) {
	fields := assignedFields[kube.KindOf(template)]
	if fields == nil {
		return
	}
	var known []any
	for _, object := range []*unstructured.Unstructured{template, before} {
		visit(content(object), "", func(field string, value any) any {
			if slices.Contains(fields, field) {
				known = append(known, value)
			}
			return value
		})
	}
	visit(planned, "", func(field string, value any) any {
		if slices.Contains(fields, field) && !slices.Contains(known, value) {
			return assigned
		}
		return value
	})
}

// visit replaces each scalar by what edit returns for it and the name of its field.
func visit(value any, field string, edit func(field string, value any) any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, below := range value {
			value[name] = visit(below, name, edit)
		}
	case []any:
		for i, item := range value {
			value[i] = visit(item, field, edit)
		}
	default:
		return edit(field, value)
	}
	return value
}
