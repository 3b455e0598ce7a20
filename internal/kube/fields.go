package kube

import (
	"encoding/base64"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// MapAt returns the map at path itself, not a copy, or nil.
func MapAt(fields map[string]any, path ...string) map[string]any {
	for _, name := range path {
		fields, _ = fields[name].(map[string]any)
	}
	return fields
}

// ItemsAt returns the maps in the list at path, not copies.
func ItemsAt(fields map[string]any, path ...string) (items []map[string]any) {
	last := len(path) - 1
	list, _ := MapAt(fields, path[:last]...)[path[last]].([]any)
	for _, item := range list {
		if fields, ok := item.(map[string]any); ok {
			items = append(items, fields)
		}
	}
	return items
}

// StringAt returns the string at path, or "".
func StringAt(fields map[string]any, path ...string) string {
	text, _, _ := unstructured.NestedString(fields, path...)
	return text
}

// SetAt sets the value at path, making maps on the way where there are none.
func SetAt(fields map[string]any, value any, path ...string) {
	for _, name := range path[:len(path)-1] {
		if MapAt(fields, name) == nil {
			fields[name] = map[string]any{}
		}
		fields = MapAt(fields, name)
	}
	fields[path[len(path)-1]] = value
}

// SecretValue returns the value of a key of a live Secret, or nil.
func SecretValue(secret *unstructured.Unstructured, key string) []byte {
	value, _ := base64.StdEncoding.DecodeString(StringAt(secret.Object, "data", key)) // the server stores only base64
	return value
}

// Equal is reflect.DeepEqual for decoded JSON, without the cost of reflection.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, isMap := b.(map[string]any)
		return isMap && maps.EqualFunc(a, b, Equal)
	case []any:
		b, isList := b.([]any)
		return isList && slices.EqualFunc(a, b, Equal)
	}
	return a == b
}
