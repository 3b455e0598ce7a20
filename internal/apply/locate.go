package apply

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// The server often names only a part of the way to a faulty field. These find the rest.

var (
	pathPart      = regexp.MustCompile(`\[([^\]]*)\]|([^.\[\]]+)`)
	quantityField = regexp.MustCompile(`\.(limits|requests|hard|capacity|overhead|min|max|default|defaultRequest)(\.[^.]+|\[[^\]]+\])$|\.(sizeLimit|averageValue)$`)
)

// fieldPath splits "spec.ports[0].name" or "data[tls.key]" into its steps.
func fieldPath(field string) []string {
	var path []string
	for _, match := range pathPart.FindAllStringSubmatch(field, -1) {
		path = append(path, match[1]+match[2])
	}
	return path
}

func below(field, key string) string {
	if strings.Contains(key, ".") {
		return field + "[" + key + "]"
	}
	return strings.TrimPrefix(field+"."+key, ".")
}

// withIndexes turns server-side apply's containers[name="main"] into containers[0].
func withIndexes(object map[string]any, field string) string {
	var value any = object
	for _, step := range fieldPath(field) {
		items, isList := value.([]any)
		if !isList {
			fields, _ := value.(map[string]any)
			value = fields[step]
			continue
		}
		i := slices.IndexFunc(items, func(item any) bool { return hasKeys(item, step) })
		if i < 0 {
			break
		}
		value, field = items[i], strings.Replace(field, "["+step+"]", fmt.Sprintf("[%d]", i), 1)
	}
	return field
}

// hasKeys reports whether a list item fits keys such as port=53,protocol="TCP".
func hasKeys(item any, keys string) bool {
	fields, _ := item.(map[string]any)
	for pair := range strings.SplitSeq(keys, ",") {
		name, want, _ := strings.Cut(strings.ReplaceAll(pair, `"`, ""), "=")
		if fmt.Sprint(fields[name]) != want && (fields[name] != nil || pair != `protocol="TCP"`) {
			return false
		}
	}
	return true
}

// findMistyped finds a value of a JSON type at path, which lacks list indexes and a last map key.
func findMistyped(value any, field string, path []string, jsonType string) (string, bool) {
	if len(path) == 0 && typeOf(value) == jsonType {
		return field, true
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			if exact, found := findMistyped(item, fmt.Sprintf("%s[%d]", field, i), path, jsonType); found {
				return exact, true
			}
		}
	case map[string]any:
		if len(path) > 0 {
			return findMistyped(value[path[0]], below(field, path[0]), path[1:], jsonType)
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if typeOf(value[key]) == jsonType {
				return below(field, key), true
			}
		}
	}
	return "", false
}

func typeOf(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case string:
		return "string"
	case bool:
		return "bool"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "number"
}

// findBadQuantity finds text that is no quantity where one belongs.
func findBadQuantity(value any, field string) (string, bool) {
	switch value := value.(type) {
	case string:
		_, err := resource.ParseQuantity(value)
		return field, err != nil && quantityField.MatchString(field)
	case []any:
		for i, item := range value {
			if exact, found := findBadQuantity(item, fmt.Sprintf("%s[%d]", field, i)); found {
				return exact, true
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if exact, found := findBadQuantity(value[key], below(field, key)); found {
				return exact, true
			}
		}
	}
	return "", false
}

// findChanged narrows an immutable field to a part of it that differs between two configurations.
// It passes over the parts that the server's message, as a StatefulSet's does, quotes as mutable.
func findChanged(before, after map[string]any, field, message string) string {
	immutable := func(object map[string]any) map[string]any {
		parts := maps.Clone(kube.MapAt(object, fieldPath(field)...))
		maps.DeleteFunc(parts, func(key string, _ any) bool { return strings.Contains(message, "'"+key+"'") })
		return parts
	}
	if set, found := findDifferent(immutable(after), immutable(before), field); found {
		return set
	}
	if removed, found := findDifferent(immutable(before), immutable(after), field); found {
		return removed
	}
	return field
}

// findDifferent finds a part of value that other lacks or has otherwise.
func findDifferent(value, other any, field string) (string, bool) {
	switch value := value.(type) {
	case map[string]any:
		fields, _ := other.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if exact, found := findDifferent(value[key], fields[key], below(field, key)); found {
				return exact, true
			}
		}
		return "", false
	case []any:
		items, _ := other.([]any)
		if len(items) != len(value) {
			return field, true
		}
		for i := range value {
			if exact, found := findDifferent(value[i], items[i], fmt.Sprintf("%s[%d]", field, i)); found {
				return exact, true
			}
		}
		return "", false
	}
	return field, value != nil && !reflect.DeepEqual(value, other)
}
