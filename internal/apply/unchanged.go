package apply

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/kube/managed"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// isUnchanged recognises the most common case without building a patch, which costs many times as much: the template is
// the one that was last applied, and the live object still has all of it. When in doubt it says no.
func (p *Planner) isUnchanged(c *Change) bool {
	applied := kube.StringAt(c.Live.Object, "metadata", "annotations", stack.LastAppliedKey)
	needsMerge := func(entry metav1.ManagedFieldsEntry) bool { return isPerson(entry) || appliedByKdeploy(entry) }
	if applied == "" || p.ServerSide || c.method() != "" || c.changesAdditions() || !p.Selector.Marked(c.Live) || wasRestored(c.Live) ||
		slices.ContainsFunc(managed.Writers(c.Live), needsMerge) {
		return false
	}
	if last, err := lastApplied(c.desired); err != nil || last != applied {
		return false
	}
	return hasAll(goTypeOf(c.Kind.GroupVersionKind), c.Live.Object, c.desired.Object)
}

// hasAll reports whether merging wanted into live would change nothing. goType is nil where it is not known, as in a custom kind.
func hasAll(goType reflect.Type, live, wanted map[string]any) bool {
	for name, value := range wanted {
		if !hasValue(goType, name, live[name], value) {
			return false
		}
	}
	return true
}

func hasValue(parent reflect.Type, name string, live, wanted any) bool {
	if kube.Equal(live, wanted) {
		return wanted != nil
	}
	var fieldType reflect.Type
	var patching strategicpatch.PatchMeta
	if parent != nil {
		var known bool
		if fieldType, patching, known = lookUpField(parent, name); !known || slices.Contains(patching.GetPatchStrategies(), "replace") {
			return false
		}
	}
	switch wanted := wanted.(type) {
	case map[string]any:
		fields, isMap := live.(map[string]any)
		return isMap && hasAll(fieldType, fields, wanted)
	case []any:
		// A list with no merge key is replaced whole, so only an equal one would do.
		items, _ := live.([]any)
		return patching.GetPatchMergeKey() != "" && slices.EqualFunc(items, wanted, func(item, wantedItem any) bool {
			fields, _ := item.(map[string]any)
			wantedFields, _ := wantedItem.(map[string]any)
			return wantedFields[patching.GetPatchMergeKey()] != nil && hasAll(fieldType.Elem(), fields, wantedFields)
		})
	}
	return false
}
