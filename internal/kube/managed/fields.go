package managed

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Fields is a set of an object's fields. A nil *Fields holds nothing, and is safe to use.
type Fields fieldpath.Set

func (f *Fields) set() *fieldpath.Set { return (*fieldpath.Set)(f) }

// By is the union of the entries that pick chooses. Entries of subresources, such as status and
// scale, never count.
func By(entries []metav1.ManagedFieldsEntry, pick func(metav1.ManagedFieldsEntry) bool) *Fields {
	all := fieldpath.NewSet()
	for _, entry := range entries {
		if entry.Subresource == "" && pick(entry) {
			all = all.Union(decode(entry))
		}
	}
	return (*Fields)(all)
}

// ByManager is the union of one manager's entries.
func ByManager(entries []metav1.ManagedFieldsEntry, manager string) *Fields {
	return By(entries, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == manager })
}

// At returns the part of the set below a path of field names. It is nil if the set holds neither
// that field nor any below it.
func (f *Fields) At(path ...string) *Fields {
	for _, name := range path {
		f = f.child(fieldpath.PathElement{FieldName: &name})
	}
	return f
}

func (f *Fields) child(element fieldpath.PathElement) *Fields {
	if f == nil {
		return nil
	}
	if below, found := f.Children.Get(element); found {
		return (*Fields)(below)
	}
	if f.Members.Has(element) {
		return &Fields{}
	}
	return nil
}

// Keep returns the entries of a string map, such as labels, that the set holds.
func (f *Fields) Keep(values map[string]string) map[string]string {
	kept := map[string]string{}
	for key, text := range values {
		if f.At(key) != nil {
			kept[key] = text
		}
	}
	return kept
}

// Below is At for one step, which may lead to an item of a list.
func (f *Fields) Below(step Step) *Fields { return f.child(fieldpath.PathElement(step)) }

// Has reports whether the set holds the very field that step leads to, and not only something below it.
func (f *Fields) Has(step Step) bool { return f != nil && f.Members.Has(fieldpath.PathElement(step)) }

// IsWhole reports whether the set holds a value without telling its parts apart.
func (f *Fields) IsWhole() bool { return f != nil && f.set().Empty() }

// Extract returns the part of object that the set holds. It shares values with object.
//
// structured-merge-diff's ExtractItems needs the kind's OpenAPI schema to find the items of a list.
// The keys in the set are enough for that, and cost no request.
func (f *Fields) Extract(object map[string]any) map[string]any { return f.ExtractAmong(nil, object) }

// ExtractAmong is Extract, given the fields of all managers. A map that was written as {} looks
// like one that is owned whole, until another manager is seen to own a part of it.
func (f *Fields) ExtractAmong(all *Fields, object map[string]any) map[string]any {
	part := map[string]any{}
	for name, content := range object {
		if below := f.At(name); below != nil {
			part[name] = below.extractValue(all.At(name), content)
		}
	}
	return part
}

func (f *Fields) extractValue(all *Fields, content any) any {
	if f.IsWhole() && (all == nil || all.IsWhole()) {
		return content
	}
	switch content := content.(type) {
	case map[string]any:
		return f.ExtractAmong(all, content)
	case []any:
		items := []any{}
		for _, item := range content {
			if step, found := f.StepTo(item); found {
				items = append(items, f.Below(step).extractValue(all.Below(step), item))
			}
		}
		return items
	}
	return content
}

// StepTo finds an item of a list in the set. A map is identified by its key fields, and a scalar by its value.
func (f *Fields) StepTo(item any) (step Step, found bool) {
	fields, isMap := item.(map[string]any)
	if !isMap || f == nil {
		step = Step{Value: new(value.NewValueInterface(item))}
		return step, f.Below(step) != nil
	}
	// Iterate, because the library's All panics when a loop over it ends early.
	match := func(element fieldpath.PathElement) {
		if !found && identifies(element, fields) {
			step, found = Step(element), true
		}
	}
	f.Children.Iterate(match)
	f.Members.Iterate(match)
	return step, found
}

func identifies(element fieldpath.PathElement, item map[string]any) bool {
	if element.Key == nil {
		return false
	}
	for _, key := range *element.Key {
		if !value.Equals(key.Value, value.NewValueInterface(item[key.Name])) {
			return false
		}
	}
	return true
}
