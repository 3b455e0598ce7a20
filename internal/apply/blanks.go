package apply

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kubectl/pkg/scheme"
)

// dropBlanks removes the values that mean "not set" to the server. In a patch they would wipe what the server
// or someone else has filled in. The kind's Go type says which those are: `volumeName: ""` is one, but not
// `storageClassName: ""`, `emptyDir: {}` or an empty label. A custom kind has no such type, and keeps its blanks.
//
// An empty map, or an empty list that is merged by key, wipes nothing, so it stays.
func dropBlanks(kind schema.GroupVersionKind, object map[string]any) {
	if typed, err := scheme.Scheme.New(kind); err == nil {
		dropBlanksOfType(reflect.TypeOf(typed), object)
	}
}

func dropBlanksOfType(goType reflect.Type, value any) {
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	if items, isList := value.([]any); isList && goType.Kind() == reflect.Slice {
		for _, item := range items {
			dropBlanksOfType(goType.Elem(), item)
		}
	}
	fields, _ := value.(map[string]any)
	for name, content := range fields {
		if !holdsBlank(content) {
			continue
		}
		fieldType, patching, known := lookUpField(goType, name)
		if !known {
			continue // for the server to judge
		}
		dropBlanksOfType(fieldType, content)
		unset := content == nil
		if goType.Kind() == reflect.Struct && isBlank(content) {
			switch content.(type) {
			case string:
				unset = fieldType.Kind() == reflect.String || fieldType.Name() == "IntOrString"
			case []any:
				unset = fieldType.Kind() == reflect.Slice && !slices.Contains(patching.GetPatchStrategies(), "merge")
			}
		}
		if unset {
			delete(fields, name)
		}
	}
}

func isBlank(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	}
	return value == nil || value == ""
}

// holdsBlank spares most fields the look-up of their type.
func holdsBlank(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0 || slices.ContainsFunc(value, holdsBlank)
	case map[string]any:
		for _, content := range value {
			if holdsBlank(content) {
				return true
			}
		}
	}
	return isBlank(value)
}
