package prune

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/workload"
)

// references are the fields of a pod spec that hold, or list, a reference to configuration.
var references = map[string]schema.GroupKind{
	"configMap": workload.ConfigMap, "configMapRef": workload.ConfigMap, "configMapKeyRef": workload.ConfigMap,
	"secret": workload.Secret, "secretRef": workload.Secret, "secretKeyRef": workload.Secret,
	"imagePullSecrets": workload.Secret, "nodePublishSecretRef": workload.Secret, "azureFile": workload.Secret,
}

// Needs lists the ConfigMaps and Secrets without which object's pods cannot start.
func Needs(object *unstructured.Unstructured) []Name {
	path := workload.PodSpecPath(workload.KindOf(object))
	if path == nil {
		return nil
	}
	spec, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	return collectNeeds(nil, "", spec)
}

func collectNeeds(needs []Name, field string, value any) []Name {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			needs = collectNeeds(needs, field, item)
		}
	case map[string]any:
		kind, refers := references[field]
		for key, below := range value {
			if name, isText := below.(string); refers && isText && (key == "name" || key == "secretName") && value["optional"] != true {
				needs = append(needs, Name{kind, name})
			}
			needs = collectNeeds(needs, key, below)
		}
	}
	return needs
}
