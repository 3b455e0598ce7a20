package harness

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/simnode/script"
)

// resource finds a kind, written "Kind" or "Kind.group", in the test's namespace if it has one.
func (h *H) resource(kind string) (client dynamic.ResourceInterface, namespaced bool) {
	h.t.Helper()
	wanted := schema.ParseGroupResource(strings.ToLower(kind)).WithVersion("")
	found, err := h.mapper.KindFor(wanted)
	if meta.IsNoMatchError(err) {
		h.mapper.Reset()
		found, err = h.mapper.KindFor(wanted)
	}
	check.NoError(h.t, err)
	mapping, err := h.mapper.RESTMapping(found.GroupKind(), found.Version)
	check.NoError(h.t, err)
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return h.Dynamic.Resource(mapping.Resource), false
	}
	return h.Dynamic.Resource(mapping.Resource).Namespace(h.Namespace), true
}

func (h *H) locate(ref string) (client dynamic.ResourceInterface, name string) {
	h.t.Helper()
	kind, name, _ := strings.Cut(ref, "/")
	client, _ = h.resource(kind)
	return client, name
}

// find is nil for an object that does not exist.
func (h *H) find(ref string) *unstructured.Unstructured {
	h.t.Helper()
	client, name := h.locate(ref)
	object, err := client.Get(h.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	check.NoError(h.t, err)
	return object
}

// Get reads the object "Kind/name", which must exist.
func (h *H) Get(ref string) *unstructured.Unstructured {
	h.t.Helper()
	object := h.find(ref)
	if object == nil {
		h.t.Fatalf("%s does not exist", ref)
	}
	return object
}

// Typed is Get into an API type, as in Typed[appsv1.Deployment](h, "Deployment/web").
func Typed[T any](h *H, ref string) *T {
	h.t.Helper()
	var typed T
	check.NoError(h.t, runtime.DefaultUnstructuredConverter.FromUnstructured(h.Get(ref).Object, &typed))
	return &typed
}

// Exists reports whether "Kind/name" exists and is not being deleted.
func (h *H) Exists(ref string) bool {
	h.t.Helper()
	object := h.find(ref)
	return object != nil && object.GetDeletionTimestamp() == nil
}

// Present expects each object to exist.
func (h *H) Present(refs ...string) {
	h.t.Helper()
	needSome(h.t, "Present", refs)
	if missing := slices.DeleteFunc(slices.Clone(refs), h.Exists); len(missing) > 0 {
		h.t.Fatalf("%v should exist", missing)
	}
}

// Absent expects each object to be gone, or on its way.
func (h *H) Absent(refs ...string) {
	h.t.Helper()
	needSome(h.t, "Absent", refs)
	if i := slices.IndexFunc(refs, h.Exists); i >= 0 {
		h.t.Fatalf("%s should not exist", refs[i])
	}
}

// List reads the objects of a kind that match a label selector, except those being deleted.
func (h *H) List(kind, selector string) []unstructured.Unstructured {
	h.t.Helper()
	client, _ := h.resource(kind)
	list, err := client.List(h.t.Context(), metav1.ListOptions{LabelSelector: selector})
	check.NoError(h.t, err)
	return slices.DeleteFunc(list.Items, func(item unstructured.Unstructured) bool { return item.GetDeletionTimestamp() != nil })
}

// Names is the names in List, sorted.
func (h *H) Names(kind, selector string) (names []string) {
	h.t.Helper()
	for _, item := range h.List(kind, selector) {
		names = append(names, item.GetName())
	}
	slices.Sort(names)
	return names
}

// Field reads a JSONPath, such as ".spec.replicas", as kubectl prints it: empty if it is unset.
func (h *H) Field(ref, path string) string {
	h.t.Helper()
	return h.field(h.Get(ref), path)
}

func (h *H) field(object *unstructured.Unstructured, path string) string {
	h.t.Helper()
	var value strings.Builder
	query := jsonpath.New(path).AllowMissingKeys(true)
	check.NoError(h.t, query.Parse("{"+path+"}"))
	// JSONPath cannot filter a null, which is what a new CRD has for its conditions.
	if conditions, found, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions"); found && conditions == nil {
		unstructured.RemoveNestedField(object.Object, "status", "conditions")
	}
	check.NoError(h.t, query.Execute(&value, object.Object))
	return value.String()
}

// Expect expects a field to have a value now.
func (h *H) Expect(ref, path, want string) {
	h.t.Helper()
	if got := h.Field(ref, path); got != want {
		h.t.Fatalf("%s has %s = %q, want %q", ref, path, got, want)
	}
}

// Await polls until the object exists and its field has a value.
func (h *H) Await(ref, path, want string) {
	h.t.Helper()
	var object *unstructured.Unstructured
	if !poll(func() bool {
		object = h.find(ref)
		return object != nil && h.field(object, path) == want
	}) {
		h.t.Fatalf("gave up waiting for %s to have %s = %q; it is %v", ref, path, want, object)
	}
}

// Create makes objects as a third party would, with no trace of kdeploy or kubectl apply.
// Cluster-scoped ones are deleted when the test ends.
func (h *H) Create(manifests ...*Manifest) {
	h.t.Helper()
	for _, manifest := range manifests {
		object, err := manifest.build()
		check.NoError(h.t, err)
		client, namespaced := h.resource(object.GroupVersionKind().GroupKind().String())
		created, err := client.Create(h.t.Context(), object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		check.NoError(h.t, err)
		if !namespaced {
			h.t.Cleanup(func() { h.checkGone(client.Delete(context.Background(), created.GetName(), metav1.DeleteOptions{})) })
		}
	}
}

// Patch applies a merge patch, written in YAML or JSON, to an object or to a subresource such as "status".
func (h *H) Patch(ref, patch string, subresource ...string) {
	h.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	check.NoError(h.t, err)
	client, name := h.locate(ref)
	_, err = client.Patch(h.t.Context(), name, types.MergePatchType, body, metav1.PatchOptions{}, subresource...)
	check.NoError(h.t, err)
}

// Delete deletes an object and its dependents, without waiting.
func (h *H) Delete(ref string) {
	h.t.Helper()
	client, name := h.locate(ref)
	check.NoError(h.t, client.Delete(h.t.Context(), name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
}

// Release lets a pod's containers go on from their script's hold, once that pod exists.
func (h *H) Release(pod string) {
	h.t.Helper()
	h.Eventually("Pod/"+pod, func() bool { return h.Exists("Pod/" + pod) })
	h.Patch("Pod/"+pod, "metadata: {annotations: {"+script.ReleaseAnnotation+": 'true'}}")
}

// Logs reads a pod's log.
func (h *H) Logs(pod string, options corev1.PodLogOptions) string {
	h.t.Helper()
	logs := h.Client.CoreV1().Pods(h.Namespace).GetLogs(pod, &options).Do(h.t.Context())
	check.NoError(h.t, logs.Error())
	text, _ := logs.Raw()
	return string(text)
}
