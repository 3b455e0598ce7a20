package managed

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MoveToApply takes the fields at paths out of manager's Update entries, and gives them to its
// Apply entry. moved is false if no Update entry had any of them.
func MoveToApply(entries []metav1.ManagedFieldsEntry, manager, apiVersion string, paths [][]string) (after []metav1.ManagedFieldsEntry, moved bool) {
	isApply := func(entry metav1.ManagedFieldsEntry) bool { return Applied(entry, manager) }
	applied := By(entries, isApply)
	for _, entry := range slices.DeleteFunc(slices.Clone(entries), isApply) {
		if entry.Manager == manager && entry.Subresource == "" {
			fields := By([]metav1.ManagedFieldsEntry{entry}, func(metav1.ManagedFieldsEntry) bool { return true })
			for _, path := range paths {
				if fields.remove(path) {
					applied.insert(path)
					moved = true
				}
			}
			entry.FieldsV1 = fields.encode()
		}
		after = append(after, entry)
	}
	return append(after, metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: apiVersion, FieldsType: "FieldsV1", FieldsV1: applied.encode(),
	}), moved
}

// Updated is an entry that says that manager has written the field at path.
func Updated(manager, apiVersion string, path ...string) metav1.ManagedFieldsEntry {
	fields := Fields{}
	fields.insert(path)
	return metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: apiVersion, FieldsType: "FieldsV1", FieldsV1: fields.encode(),
	}
}

// Patch is a JSON merge patch that replaces the entries of one version of an object.
func Patch(resourceVersion string, entries []metav1.ManagedFieldsEntry) ([]byte, error) {
	return json.Marshal(map[string]metav1.ObjectMeta{"metadata": {ResourceVersion: resourceVersion, ManagedFields: entries}})
}

func (f Fields) insert(path []string) {
	for _, name := range path {
		if f.At(name) == nil {
			f["f:"+name] = Fields{}
		}
		f = f.At(name)
	}
}

// remove also drops the parents that it leaves empty, which would otherwise read as owned whole.
func (f Fields) remove(path []string) bool {
	below := f.At(path[0])
	if below == nil || len(path) > 1 && !below.remove(path[1:]) {
		return false
	}
	if len(path) == 1 || len(below) == 0 {
		delete(f, "f:"+path[0])
	}
	return true
}

func (f Fields) encode() *metav1.FieldsV1 {
	text, _ := json.Marshal(f) // maps with string keys always encode
	return metav1.NewFieldsV1(string(text))
}
