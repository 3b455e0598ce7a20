package kube

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// referenceField is a field that holds the name of another object in the same namespace.
type referenceField struct {
	path    string // "[]" after a step means each item of that list
	kind    schema.GroupKind
	exposed bool // the pod's containers can read the object's content
}

// The table of references. Prune, masking and the rollout all read it, so a new field is one line here.
var (
	inContainer = []referenceField{
		{path: "env[].valueFrom.configMapKeyRef.name", kind: ConfigMap, exposed: true},
		{path: "env[].valueFrom.secretKeyRef.name", kind: Secret, exposed: true},
		{path: "envFrom[].configMapRef.name", kind: ConfigMap, exposed: true},
		{path: "envFrom[].secretRef.name", kind: Secret, exposed: true},
	}
	inPodSpec = slices.Concat(
		under("initContainers[]", inContainer), under("containers[]", inContainer), under("ephemeralContainers[]", inContainer),
		[]referenceField{
			{path: "imagePullSecrets[].name", kind: Secret},
			{path: "volumes[].configMap.name", kind: ConfigMap, exposed: true},
			{path: "volumes[].secret.secretName", kind: Secret, exposed: true},
			{path: "volumes[].projected.sources[].configMap.name", kind: ConfigMap, exposed: true},
			{path: "volumes[].projected.sources[].secret.name", kind: Secret, exposed: true},
			{path: "volumes[].csi.nodePublishSecretRef.name", kind: Secret},
			{path: "volumes[].azureFile.secretName", kind: Secret},
			{path: "volumes[].cephfs.secretRef.name", kind: Secret},
			{path: "volumes[].cinder.secretRef.name", kind: Secret},
			{path: "volumes[].flexVolume.secretRef.name", kind: Secret},
			{path: "volumes[].iscsi.secretRef.name", kind: Secret},
			{path: "volumes[].rbd.secretRef.name", kind: Secret},
			{path: "volumes[].scaleIO.secretRef.name", kind: Secret},
			{path: "volumes[].storageos.secretRef.name", kind: Secret},
		},
	)
	inKind = map[schema.GroupKind][]referenceField{
		ServiceAccount: {{path: "imagePullSecrets[].name", kind: Secret}},
		Ingress:        {{path: "spec.tls[].secretName", kind: Secret}},
	}
)

func under(parent string, fields []referenceField) []referenceField {
	nested := slices.Clone(fields)
	for i := range nested {
		nested[i].path = parent + "." + nested[i].path
	}
	return nested
}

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
	kind := KindOf(object)
	references := referencesIn(object.Object, inKind[kind])
	if path := PodSpecPath(kind); path != nil {
		references = append(references, referencesIn(MapAt(object.Object, path...), inPodSpec)...)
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
			if name, _ := parent[last].(string); name != "" {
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

// IsReferable reports whether any field of the table names objects of kind.
func IsReferable(kind schema.GroupKind) bool {
	names := func(fields []referenceField) bool {
		return slices.ContainsFunc(fields, func(field referenceField) bool { return field.kind == kind })
	}
	return names(inPodSpec) || slices.ContainsFunc(slices.Collect(maps.Values(inKind)), names)
}
