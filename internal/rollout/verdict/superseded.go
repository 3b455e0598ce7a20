package verdict

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// Superseded fails an object whose spec someone else has changed since this run wrote it, because its health
// no longer says anything about what was deployed. Scaling does not count, nor does a field that a controller
// fills in.
func Superseded(ours, now *unstructured.Unstructured) (Verdict, bool) {
	if now.GetGeneration() != 0 && now.GetGeneration() == ours.GetGeneration() {
		return Verdict{}, false
	}
	before, after := specOf(ours), specOf(now)
	same := contains(after, before)
	if kube.TemplatePaths(kube.KindOf(ours)) != nil {
		same = same && reflect.DeepEqual(before["template"], after["template"]) && before["paused"] == after["paused"]
	}
	if same {
		return Verdict{}, false
	}
	return failed("someone else changed its spec while it was awaited, so what runs is not what was deployed"), true
}

func specOf(object *unstructured.Unstructured) map[string]any {
	spec := maps.Clone(kube.MapAt(object.Object, "spec"))
	delete(spec, "replicas")
	return spec
}

// contains reports whether whole has every field of part, with the same value.
func contains(whole, part any) bool {
	switch part := part.(type) {
	case map[string]any:
		fields, _ := whole.(map[string]any)
		for key, value := range part {
			if !contains(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := whole.([]any)
		return slices.EqualFunc(items, part, contains)
	}
	return part == nil || whole == part
}
