package verdict

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// Gone is the verdict on an object that has vanished, given its last known state.
func Gone(subject Subject, view View) Verdict {
	last := subject.Object
	if finished, _ := kube.Finished(last); finished {
		return Judge(subject, view)
	}
	_, expires, _ := unstructured.NestedInt64(last.Object, "spec", "ttlSecondsAfterFinished")
	if kube.KindOf(last) != kube.Job || !expires {
		return failed("was deleted, replaced or relabelled while it was awaited")
	}
	// It may have finished and expired before the watch began, and left only an event.
	if len(view.Events(last.GetUID(), "Completed")) > 0 {
		return ready("completed")
	}
	verdict := waiting("has been removed")
	verdict.Faults = []Fault{{Key: "gone", Message: "was removed, and nothing shows that it completed", Limit: 3 * time.Second}}
	return verdict
}

// Superseded fails an object whose spec someone else has changed since it was ours: its health
// would say nothing about what was deployed. Scaling is no such change, nor is a controller
// filling in a field.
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
