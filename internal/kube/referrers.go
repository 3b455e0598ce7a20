package kube

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Reference is one place where an object names another.
type Reference struct {
	To       Name
	Optional bool // the object works without it
	Exposed  bool // the pod's containers can read its content

	parent map[string]any
	field  string
}

// Rename changes the name in the object from which the reference was read.
func (r Reference) Rename(name string) { r.parent[r.field] = name }

// References lists every reference in object.
func References(object *unstructured.Unstructured) []Reference {
	references := referencesIn(object.Object, inKind[KindOf(object)])
	for _, spec := range PodSpecs(object) {
		references = append(references, referencesIn(spec, inPodSpec)...)
	}
	return references
}

// Requires lists the objects without which object does not work.
func Requires(object *unstructured.Unstructured) (required []Name) {
	for _, reference := range References(object) {
		if !reference.Optional {
			required = append(required, reference.To)
		}
	}
	return required
}

// ExposedSecrets names the Secrets that a pod's containers can read, optional ones included.
func ExposedSecrets(pod *corev1.Pod) (names []string) {
	spec, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&pod.Spec) // an API type always converts
	for _, reference := range referencesIn(spec, inPodSpec) {
		if reference.Exposed && reference.To.Kind == Secret {
			names = append(names, reference.To.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func referencesIn(root map[string]any, fields []referenceField) (references []Reference) {
	for _, field := range fields {
		path, last := "", field.path
		if dot := strings.LastIndexByte(last, '.'); dot >= 0 {
			path, last = last[:dot], last[dot+1:]
		}
		for _, parent := range mapsAt(root, path) {
			if name, _ := parent[last].(string); name != "" && (!field.ofKind || parent["kind"] == field.kind.Kind) {
				references = append(references, Reference{
					To: Name{field.kind, name}, Optional: parent["optional"] == true, Exposed: field.exposed, parent: parent, field: last,
				})
			}
		}
	}
	return references
}

// mapsAt follows a path of the table, through every item of each list on the way.
func mapsAt(fields map[string]any, path string) (found []map[string]any) {
	if fields == nil {
		return nil
	}
	if path == "" {
		return []map[string]any{fields}
	}
	step, rest, _ := strings.Cut(path, ".")
	list, isList := strings.CutSuffix(step, "[]")
	if !isList {
		return mapsAt(MapAt(fields, step), rest)
	}
	for _, item := range ItemsAt(fields, list) {
		found = append(found, mapsAt(item, rest)...)
	}
	return found
}

// MayRefer reports whether an object of kind from can hold a reference to one of the kinds to.
func MayRefer(from schema.GroupKind, to sets.Set[schema.GroupKind]) bool {
	leadsThere := func(field referenceField) bool { return to.Has(field.kind) }
	return slices.ContainsFunc(inKind[from], leadsThere) || (PodSpecPath(from) != nil || IsCustom(from)) && slices.ContainsFunc(inPodSpec, leadsThere)
}

// IsReferable reports whether any field of the table names objects of kind.
func IsReferable(kind schema.GroupKind) bool {
	to := sets.New(kind)
	return MayRefer(Pod, to) || slices.ContainsFunc(slices.Collect(maps.Keys(inKind)), func(from schema.GroupKind) bool { return MayRefer(from, to) })
}
