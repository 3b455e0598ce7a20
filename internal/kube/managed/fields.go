// Package managed reads an object's managedFields: the server's own account of who wrote what.
package managed

import (
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Fields is a set of fields in the server's notation: "f:NAME" for a field, and
// "k:{KEYS}" or "v:VALUE" for an item of a list.
type Fields map[string]Fields

// By is the union of the entries that pick chooses. Entries for status and scale never count.
func By(entries []metav1.ManagedFieldsEntry, pick func(metav1.ManagedFieldsEntry) bool) Fields {
	all := Fields{}
	for _, entry := range entries {
		var fields Fields
		if entry.Subresource == "" && entry.FieldsV1 != nil && pick(entry) && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil {
			all.add(fields)
		}
	}
	return all
}

// Writers are the object's entries without their fields, which are what makes reading them slow.
func Writers(object *unstructured.Unstructured) []metav1.ManagedFieldsEntry {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "managedFields")
	raw, _ := value.([]any)
	entries := make([]metav1.ManagedFieldsEntry, len(raw))
	for i, each := range raw {
		fields, _ := each.(map[string]any)
		operation, _ := fields["operation"].(string)
		entries[i].Operation = metav1.ManagedFieldsOperationType(operation)
		entries[i].Manager, _ = fields["manager"].(string)
		entries[i].Subresource, _ = fields["subresource"].(string)
	}
	return entries
}

// ByManager is the union of one manager's entries.
func ByManager(entries []metav1.ManagedFieldsEntry, manager string) Fields {
	return By(entries, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == manager })
}

// Applied reports whether entry records a server-side apply by manager.
func Applied(entry metav1.ManagedFieldsEntry, manager string) bool {
	return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

func (f Fields) add(other Fields) {
	for key, below := range other {
		if f[key] == nil {
			f[key] = Fields{}
		}
		f[key].add(below)
	}
}

// At is the part of the set below a path of field names, or nil if the set does not reach there.
func (f Fields) At(path ...string) Fields {
	for _, name := range path {
		f = f["f:"+name]
	}
	return f
}

// Keep returns the entries of a string map, such as labels, that the set holds.
func (f Fields) Keep(values map[string]string) map[string]string {
	kept := map[string]string{}
	for key, value := range values {
		if f.At(key) != nil {
			kept[key] = value
		}
	}
	return kept
}

// Extract returns the part of object that the set holds. It shares values with object.
func (f Fields) Extract(object map[string]any) map[string]any {
	part := map[string]any{}
	for name, value := range object {
		if below := f.At(name); below != nil {
			part[name] = below.extractValue(value)
		}
	}
	return part
}

func (f Fields) extractValue(value any) any {
	if len(f) == 0 {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		return f.Extract(value)
	case []any:
		items := []any{}
		for _, item := range value {
			if below := f.item(item); below != nil {
				items = append(items, below.extractValue(item))
			}
		}
		return items
	}
	return value
}

func (f Fields) item(item any) Fields {
	fields, isMap := item.(map[string]any)
	if !isMap {
		text, _ := json.Marshal(item)
		return f["v:"+string(text)]
	}
	for key, below := range f {
		var keys map[string]any
		if text, ok := strings.CutPrefix(key, "k:"); ok && utiljson.Unmarshal([]byte(text), &keys) == nil && hasAll(fields, keys) {
			return below
		}
	}
	return nil
}

func hasAll(fields, keys map[string]any) bool {
	for name, value := range keys {
		if fmt.Sprint(fields[name]) != fmt.Sprint(value) {
			return false
		}
	}
	return true
}
