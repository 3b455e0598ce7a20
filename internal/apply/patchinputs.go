package apply

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// holderMaps are those whose entries have nothing to do with one another.
var holderMaps = []string{"metadata", "labels", "annotations", "data", "binaryData"}

// patchInputs returns the earlier and the desired configuration, adjusted for two flaws of a strategic patch.
//
// When the last label, annotation or keyed item leaves the template, the patch deletes the whole map or list, and with it
// a restart or the labels of a Job's pods. So modified gets an empty one wherever others have entries.
//
// The patch's directives for a part that someone has deleted reach the server as unknown fields. So original loses such parts.
func patchInputs(c *Change, earlier map[string]any) (original map[string]any, modified *unstructured.Unstructured) {
	goType := goTypeOf(c.Kind.GroupVersionKind)
	if goType == nil {
		return earlier, c.desired
	}
	original, modified = runtime.DeepCopyJSON(earlier), c.desired.DeepCopy()
	adjustMap(goType, original, modified.Object, c.Live.Object)
	return original, modified
}

func adjustMap(goType reflect.Type, original, modified, live map[string]any) {
	for name, was := range original {
		if kind := typeOf(was); kind != "object" && kind != "array" || kube.Equal(was, live[name]) {
			continue
		}
		fieldType, patching, known := lookUpField(goType, name)
		switch key := patching.GetPatchMergeKey(); {
		case live[name] == nil:
			delete(original, name)
		case !known:
		case key != "":
			adjustList(fieldType.Elem(), name, key, original, modified, live)
		default:
			before, now := kube.MapAt(original, name), kube.MapAt(live, name)
			if modified[name] == nil && slices.Contains(holderMaps, name) && hasOtherKeys(now, before) {
				modified[name] = map[string]any{}
			}
			if wanted := kube.MapAt(modified, name); wanted != nil {
				adjustMap(fieldType, before, wanted, now)
			}
		}
	}
}

func adjustList(itemType reflect.Type, name, key string, original, modified, live map[string]any) {
	keyOf := func(item map[string]any) string { return fmt.Sprintf("%T %[1]v", item[key]) }
	byKey := func(parent map[string]any) map[string][]map[string]any {
		items := map[string][]map[string]any{}
		for _, item := range kube.ItemsAt(parent, name) {
			items[keyOf(item)] = append(items[keyOf(item)], item)
		}
		return items
	}
	originalItems, modifiedItems, liveItems, present := byKey(original), byKey(modified), byKey(live), []any{}
	for _, item := range kube.ItemsAt(original, name) {
		now, wanted := liveItems[keyOf(item)], modifiedItems[keyOf(item)]
		if len(now) > 0 {
			present = append(present, item)
		}
		if len(now) == 1 && len(wanted) == 1 && len(originalItems[keyOf(item)]) == 1 {
			adjustMap(itemType, item, wanted[0], now[0])
		}
	}
	original[name] = present
	if modified[name] == nil && len(kube.ItemsAt(live, name)) > len(present) {
		modified[name] = []any{}
	}
}

func hasOtherKeys(fields, known map[string]any) bool {
	for name, value := range fields {
		if value != nil && known[name] == nil || hasOtherKeys(kube.MapAt(fields, name), kube.MapAt(known, name)) {
			return true
		}
	}
	return false
}
