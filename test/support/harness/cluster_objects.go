package harness

import (
	"fmt"
	"slices"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/restmapper"

	"github.com/kdeploy/kdeploy/test/support/check"
)

const groupSuffix = ".kdeploy.test"

// Group is an API group that belongs to this test alone.
func (h *H) Group() string { return h.Namespace + groupSuffix }

// CRD is a namespaced custom kind, in a test's own group, that accepts any fields.
type CRD struct{ Group, Kind string }

// CRD names a custom kind without installing it.
func (h *H) CRD(kind string) CRD { return CRD{Group: h.Group(), Kind: kind} }

// Plural is the kind's resource name.
func (c CRD) Plural() string { return strings.ToLower(c.Kind) + "s" }

// Name is the CRD's name.
func (c CRD) Name() string { return c.Plural() + "." + c.Group }

// Ref names an instance for Get and its like, which need the group: other tests use the same kind.
func (c CRD) Ref(name string) string { return c.Kind + "." + c.Group + "/" + name }

// Instance is an object of the kind.
func (c CRD) Instance(name string) *Manifest { return Object(c.Group+"/v1", c.Kind, name) }

// Manifest is the CustomResourceDefinition, with a status subresource.
func (c CRD) Manifest() *Manifest {
	return Object("apiextensions.k8s.io/v1", "CustomResourceDefinition", c.Name()).Merge(fmt.Sprintf(`
spec:
  group: %s
  scope: Namespaced
  names: {kind: %s, plural: %s}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`, c.Group, c.Kind, c.Plural()))
}

// InstallCRD creates a kind's CRD, merged with any patches, and waits until it is served.
func (h *H) InstallCRD(kind string, patches ...string) CRD {
	h.t.Helper()
	crd := h.CRD(kind)
	manifest := crd.Manifest()
	for _, patch := range patches {
		manifest.Merge(patch)
	}
	h.Create(manifest)
	h.Await("CustomResourceDefinition/"+crd.Name(), `.status.conditions[?(@.type=="Established")].status`, "True")
	h.Eventually("discovery of "+crd.Name(), func() bool {
		groups, err := restmapper.GetAPIGroupResources(h.Client.Discovery())
		if !discovery.IsGroupDiscoveryFailedError(err) {
			check.NoError(h.t, err)
		}
		groups = slices.DeleteFunc(groups, func(each *restmapper.APIGroupResources) bool { return each.Group.Name != crd.Group })
		_, err = restmapper.NewDiscoveryRESTMapper(groups).RESTMapping(schema.GroupKind{Group: crd.Group, Kind: kind})
		return err == nil
	})
	return crd
}

// StorageClass makes a class of the test's own, with volumes for that many PVCs, and returns its name.
func (h *H) StorageClass(mode storagev1.VolumeBindingMode, volumes int) string {
	h.t.Helper()
	class := h.Namespace + "-" + strings.ToLower(string(mode))
	h.Create(Object("storage.k8s.io/v1", "StorageClass", class).Merge(
		"{provisioner: kubernetes.io/no-provisioner, volumeBindingMode: " + string(mode) + "}"))
	for i := range volumes {
		h.Create(Object("v1", "PersistentVolume", fmt.Sprint(class, "-", i)).Merge(fmt.Sprintf(`
spec:
  storageClassName: %s
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  hostPath: {path: /var/lib/kdeploy-test/%[1]s-%d, type: DirectoryOrCreate}`, class, i)))
	}
	return class
}
