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

// Extract returns the part of object that the set holds. It shares values with object.
//
// structured-merge-diff's ExtractItems needs the kind's OpenAPI schema to find the items of a list.
// The keys in the set are enough for that, and cost no request.
func (f *Fields) Extract(object map[string]any) map[string]any {
	part := map[string]any{}
	for name, content := range object {
		if below := f.At(name); below != nil {
			part[name] = below.extractValue(content)
		}
	}
	return part
}

func (f *Fields) extractValue(content any) any {
	if f.set().Empty() { // the value is owned as a whole
		return content
	}
	switch content := content.(type) {
	case map[string]any:
		return f.Extract(content)
	case []any:
		items := []any{}
		for _, item := range content {
			if below := f.listItem(item); below != nil {
				items = append(items, below.extractValue(item))
			}
		}
		return items
	}
	return content
}

// listItem is At for an item of a list. A map is identified by its key fields, and a scalar by its value.
func (f *Fields) listItem(item any) *Fields {
	fields, isMap := item.(map[string]any)
	if !isMap {
		return f.child(fieldpath.PathElement{Value: new(value.NewValueInterface(item))})
	}
	var found *Fields
	// Iterate, because the library's All panics when a loop over it ends early.
	match := func(element fieldpath.PathElement) {
		if found == nil && identifies(element, fields) {
			found = f.child(element)
		}
	}
	f.Children.Iterate(match)
	f.Members.Iterate(match)
	return found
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
