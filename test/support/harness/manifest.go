package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/test/support/check"
)

// Manifest builds one object. Its methods change it and return it; a mistake fails the test
// that goes on to write or create it.
type Manifest struct {
	object  apiObject
	podMeta *metav1.ObjectMeta // within object, as is podSpec; nil for a kind with no pods
	podSpec *corev1.PodSpec
	patches []string
	err     error
}

type apiObject interface {
	metav1.Object
	runtime.Object
}

func newManifest(apiVersion, kind, name string, object apiObject) *Manifest {
	object.GetObjectKind().SetGroupVersionKind(schema.FromAPIVersionAndKind(apiVersion, kind))
	if strings.HasSuffix(name, "-") {
		object.SetGenerateName(name)
	} else {
		object.SetName(name)
	}
	return &Manifest{object: object}
}

// Object is a manifest of any kind, to be filled in with Merge.
// Here as for every builder, a name that ends in a dash is a generateName.
func Object(apiVersion, kind, name string) *Manifest {
	return newManifest(apiVersion, kind, name, &unstructured.Unstructured{})
}

// Labels adds "key=value" labels to the object itself. An argument may be a whole selector.
func (m *Manifest) Labels(pairs ...string) *Manifest {
	m.object.SetLabels(addPairs(m.object.GetLabels(), splitSelectors(pairs)))
	return m
}

// Labelled adds a selector's labels to each manifest, and returns them.
func Labelled(selector string, manifests ...*Manifest) []*Manifest {
	for _, manifest := range manifests {
		manifest.Labels(selector)
	}
	return manifests
}

// Annotations adds "key=value" annotations to the object itself.
func (m *Manifest) Annotations(pairs ...string) *Manifest {
	m.object.SetAnnotations(addPairs(m.object.GetAnnotations(), pairs))
	return m
}

// Merge patches the finished object with YAML: strategically for a built-in kind, and null removes.
func (m *Manifest) Merge(patch string) *Manifest {
	m.patches = append(m.patches, patch)
	return m
}

// Replicas sets spec.replicas.
func (m *Manifest) Replicas(count int) *Manifest {
	return m.Merge(fmt.Sprintf("spec: {replicas: %d}", count))
}

// YAML is the manifests as one stream of documents.
func (h *H) YAML(manifests ...*Manifest) string {
	h.t.Helper()
	var documents []string
	for _, manifest := range manifests {
		object, err := manifest.build()
		check.NoError(h.t, err)
		document, err := yaml.Marshal(object)
		check.NoError(h.t, err)
		documents = append(documents, string(document))
	}
	return strings.Join(documents, "---\n")
}

func (m *Manifest) build() (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(m.object)
	if err := errors.Join(m.err, err); err != nil {
		return nil, err
	}
	delete(fields, "status")
	document, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	for _, patch := range m.patches {
		if document, err = m.merge(document, patch); err != nil {
			return nil, fmt.Errorf("merging %q: %w", patch, err)
		}
	}
	object := &unstructured.Unstructured{}
	return object, object.UnmarshalJSON(document)
}

func (m *Manifest) merge(document []byte, patchYAML string) ([]byte, error) {
	patch, err := yaml.YAMLToJSON([]byte(patchYAML))
	if err != nil {
		return nil, err
	}
	if builtIn, err := scheme.Scheme.New(m.object.GetObjectKind().GroupVersionKind()); err == nil {
		return strategicpatch.StrategicMergePatch(document, patch, builtIn)
	}
	return jsonpatch.MergePatch(document, patch)
}

func splitSelectors(selectors []string) []string {
	return strings.FieldsFunc(strings.Join(selectors, ","), func(r rune) bool { return r == ',' })
}

func addPairs(to map[string]string, pairs []string) map[string]string {
	for _, pair := range pairs {
		if to == nil {
			to = map[string]string{}
		}
		key, value, _ := strings.Cut(pair, "=")
		to[key] = value
	}
	return to
}
