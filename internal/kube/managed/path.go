package managed

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Step leads from a map to one of its fields, or from a list to the item with certain keys.
type Step fieldpath.PathElement

// Path leads to a field. Since it names list items by their keys, it holds for every version of an object.
type Path []Step

// Field is the step to a map's field.
func Field(name string) Step { return Step{FieldName: &name} }

// In returns what the step leads to in a map or list, or nil.
func (s Step) In(parent any) any {
	if s.FieldName != nil {
		fields, _ := parent.(map[string]any)
		return fields[*s.FieldName]
	}
	items, _ := parent.([]any)
	if i := slices.IndexFunc(items, s.matches); i >= 0 {
		return items[i]
	}
	return nil
}

// Count returns how many of a list's items the step fits.
func (s Step) Count(items []any) (count int) {
	for _, item := range items {
		if s.matches(item) {
			count++
		}
	}
	return count
}

// matches also accepts an item of a template, which may leave a key to its default.
func (s Step) matches(item any) bool {
	if s.Value != nil {
		return value.Equals(*s.Value, value.NewValueInterface(item))
	}
	fields, isMap := item.(map[string]any)
	return isMap && s.Key != nil && !slices.ContainsFunc(*s.Key, func(key value.Field) bool {
		got := fields[key.Name]
		if got == nil && key.Name == "protocol" {
			got = "TCP"
		}
		return got != nil && !value.Equals(key.Value, value.NewValueInterface(got))
	})
}

// With returns the path one step longer.
func (p Path) With(step Step) Path { return append(slices.Clip(p), step) }

// In returns the value at the path, or nil.
func (p Path) In(object any) any {
	for _, step := range p {
		object = step.In(object)
	}
	return object
}

// Set changes the value at the path, or removes it for nil. It does nothing if the value's map or list is missing.
func (p Path) Set(object map[string]any, content any) {
	step, above := p[len(p)-1], p[:len(p)-1]
	switch parent := above.In(object).(type) {
	case map[string]any:
		if step.FieldName == nil {
			return
		}
		if parent[*step.FieldName] = content; content == nil {
			delete(parent, *step.FieldName)
		}
	case []any:
		switch i := slices.IndexFunc(parent, step.matches); {
		case i >= 0 && content != nil:
			parent[i] = content
		case content != nil:
			above.Set(object, append(parent, content))
		case i >= 0 && len(parent) == 1:
			above.Set(object, nil)
		case i >= 0:
			above.Set(object, slices.Delete(parent, i, i+1))
		}
	}
}

// String is the path as in spec.containers[name=main].env, or metadata.labels[example.com/team].
func (p Path) String() string {
	var text strings.Builder
	for _, step := range p {
		switch {
		case step.Value != nil:
			fmt.Fprintf(&text, "[%v]", (*step.Value).Unstructured())
		case step.Key != nil:
			var keys []string
			for _, key := range *step.Key {
				keys = append(keys, fmt.Sprintf("%s=%v", key.Name, key.Value.Unstructured()))
			}
			text.WriteString("[" + strings.Join(keys, ",") + "]")
		case strings.Contains(*step.FieldName, "."):
			text.WriteString("[" + *step.FieldName + "]")
		default:
			text.WriteString("." + *step.FieldName)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}
