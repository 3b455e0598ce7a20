package kube

import (
	"cmp"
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
	Field
	To        Name
	Namespace string // as the reference gives it; mostly "", for the referrer's own
	Optional  bool   // it is no reason to keep the object that it names
	Exposed   bool   // the pod's containers can read its content
	Made      bool   // a controller makes it for the referrer
	Loose     bool   // To.Kind is as a person wrote it: it may be a plural or "*", and its group may be "*" for any
}

// References lists every reference in object.
func References(object *unstructured.Unstructured) []Reference {
	kind, root := KindOf(object), Block{Fields: object.Object}
	references := referencesIn(root, fieldsOf(kind))
	for _, spec := range PodSpecBlocks(object) {
		references = append(references, referencesIn(spec, inPodSpec)...)
	}
	switch kind {
	case Role:
		references = append(references, permittedNames(root)...)
	case StatefulSet:
		references = withoutReplacedVolumes(root, references)
	}
	return append(references, declaredReferences(object)...)
}

// ScaleTarget is the object that an autoscaler scales, or the zero Name.
func ScaleTarget(autoscaler *unstructured.Unstructured) Name {
	for _, field := range fieldsOf(KindOf(autoscaler)) {
		if field.path == scaleTargetPath {
			for _, reference := range referencesIn(Block{Fields: autoscaler.Object}, []referenceField{field}) {
				return reference.To
			}
		}
	}
	return Name{}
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
func ExposedSecrets(pod *corev1.Pod) []string { return exposedSecrets(pod.Spec) }

// SecretsInEnv names the Secrets that one of a pod's containers takes variables from.
func SecretsInEnv(pod *corev1.Pod, container string) []string {
	isOther := func(c corev1.Container) bool { return c.Name != container }
	return exposedSecrets(corev1.PodSpec{Containers: slices.DeleteFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), isOther)})
}

func exposedSecrets(typed corev1.PodSpec) (names []string) {
	spec, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&typed) // an API type always converts
	for _, reference := range referencesIn(Block{Fields: spec}, inPodSpec) {
		if reference.Exposed && reference.To.Kind == Secret {
			names = append(names, reference.To.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func fieldsOf(kind schema.GroupKind) []referenceField {
	if fields, builtIn := inKind[kind]; builtIn {
		return fields
	}
	return inOperatorKind[kind]
}

func referencesIn(root Block, fields []referenceField) (references []Reference) {
	for _, field := range fields {
		for _, found := range root.Strings(field.path) {
			if field.ofKind && found.parent["kind"] != field.kind.Kind {
				continue
			}
			reference := Reference{Field: found, To: Name{field.kind, found.Value}, Exposed: field.exposed}
			if field.typed {
				reference.To.Kind = kindBeside(found.parent, field.kind)
			}
			reference.Namespace, _ = found.parent["namespace"].(string)
			elsewhere := reference.Namespace != "" && reference.Namespace != StringAt(root.Fields, "metadata", "namespace")
			reference.Made = field.makes != nil && field.makes(root.Fields)
			reference.Optional = field.optional || reference.Made || elsewhere || reference.To.Kind != field.kind || found.parent["optional"] == true
			references = append(references, reference)
		}
	}
	return references
}

// kindBeside reads the kind and group of a typed reference. What the reference leaves out is as in kind.
func kindBeside(reference map[string]any, kind schema.GroupKind) schema.GroupKind {
	kind.Kind = cmp.Or(StringAt(reference, "kind"), kind.Kind)
	if version := StringAt(reference, "apiVersion"); version != "" {
		kind.Group = schema.FromAPIVersionAndKind(version, kind.Kind).Group
	}
	for _, key := range []string{"apiGroup", "group"} {
		if group, given := reference[key].(string); given {
			kind.Group = group
		}
	}
	return kind
}

// withoutReplacedVolumes leaves out the volumes that a StatefulSet's controller replaces with its volumeClaimTemplates.
func withoutReplacedVolumes(set Block, references []Reference) []Reference {
	for _, template := range set.Strings("spec.volumeClaimTemplates[].metadata.name") {
		for _, volume := range set.Blocks("spec.template.spec.volumes[]") {
			if volume.Fields["name"] == template.Value {
				references = slices.DeleteFunc(references, func(r Reference) bool { return isBelow(r.Path, volume.Path) })
			}
		}
	}
	return references
}

// permittedNames lists a Role's resourceNames, once for each kind that their rule covers.
func permittedNames(role Block) (references []Reference) {
	for _, name := range role.Strings(resourceNamesPath) {
		groups, _, _ := unstructured.NestedStringSlice(name.parent, "apiGroups")
		resources, _, _ := unstructured.NestedStringSlice(name.parent, "resources")
		for _, group := range groups {
			for _, resource := range resources {
				resource, _, _ = strings.Cut(resource, "/")
				to := Name{schema.GroupKind{Group: group, Kind: resource}, name.Value}
				references = append(references, Reference{Field: name, To: to, Optional: true, Loose: true})
			}
		}
	}
	return references
}

// MayRefer reports whether an object of kind from can require one of the kinds to.
func MayRefer(from schema.GroupKind, to sets.Set[schema.GroupKind]) bool {
	leadsThere := func(field referenceField) bool { return !field.optional && to.Has(field.kind) }
	return slices.ContainsFunc(fieldsOf(from), leadsThere) || (PodSpecPath(from) != nil || IsCustom(from)) && slices.ContainsFunc(inPodSpec, leadsThere)
}

// IsOperatorKind reports whether the table of references knows a custom kind.
func IsOperatorKind(kind schema.GroupKind) bool { return inOperatorKind[kind] != nil }

// IsReferable reports whether any field of the table can require an object of kind.
func IsReferable(kind schema.GroupKind) bool {
	to := sets.New(kind)
	referrers := slices.AppendSeq(slices.AppendSeq([]schema.GroupKind{Pod}, maps.Keys(inKind)), maps.Keys(inOperatorKind))
	return slices.ContainsFunc(referrers, func(from schema.GroupKind) bool { return MayRefer(from, to) })
}

// MadeFor names the objects that controllers are known to make for object, such as a Certificate's Secret.
func MadeFor(object *unstructured.Unstructured) (made []Name) {
	if MakesNamesakeSecret(object) {
		made = append(made, Name{Secret, object.GetName()})
	}
	for _, reference := range References(object) {
		if reference.Made {
			made = append(made, reference.To)
		}
	}
	return made
}
