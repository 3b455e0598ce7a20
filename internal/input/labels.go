package input

import (
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/validate"
)

// labelAndFilter fills in the extra labels, and then sets aside what the selector filters out.
func (l *loader) labelAndFilter(objects []*manifest.Object) (kept []*manifest.Object) {
	for _, object := range objects {
		if object.Map("metadata") != nil {
			fillLabels(object.Object, l.Labels)
		}
		for _, template := range kube.TemplatePaths(kube.KindOf(object.Unstructured)) {
			fillLabels(object.Map(template...), l.Labels)
		}
		if name := object.GetName(); object.FromEJSON && len(validation.IsValidLabelValue(name)) == 0 {
			fillLabels(object.Object, map[string]string{"name": name})
		}
		if l.AsFilter && validate.Outside(object, l.Selector) {
			l.skip(object, "its labels do not match the selector")
		} else {
			kept = append(kept, object)
		}
	}
	return kept
}

// fillLabels adds the labels that an object or a template does not set itself.
// What is malformed is left for validation to report.
func fillLabels(owner map[string]any, labels map[string]string) {
	if len(labels) == 0 {
		return
	}
	own := ensureMap(ensureMap(owner, "metadata"), "labels")
	for key, value := range labels {
		if _, set := own[key]; own != nil && !set {
			own[key] = value
		}
	}
}

// ensureMap is the map under key, made if it is absent. It is nil if something else is there.
func ensureMap(parent map[string]any, key string) map[string]any {
	if parent != nil && parent[key] == nil {
		parent[key] = map[string]any{}
	}
	child, _ := parent[key].(map[string]any)
	return child
}
