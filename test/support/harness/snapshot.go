package harness

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/kdeploy/kdeploy/test/support/check"
)

// Snapshot is a namespace's objects at one moment. It leaves out what changes by itself: Events,
// Leases, Endpoints, and objects that a controller owns.
type Snapshot struct {
	h        *H
	selector string
	objects  map[string]*unstructured.Unstructured
}

var selfUpdatingKinds = []string{"Event", "Lease", "Endpoints", "EndpointSlice", "PodMetrics"}

// Snapshot records the objects that match a label selector; "" matches all.
func (h *H) Snapshot(selector string) *Snapshot {
	h.t.Helper()
	s := &Snapshot{h: h, selector: selector, objects: map[string]*unstructured.Unstructured{}}
	for resource, kind := range h.snapshotKinds() {
		list, err := h.Dynamic.Resource(resource).Namespace(h.Namespace).List(h.t.Context(), metav1.ListOptions{LabelSelector: selector})
		if h.checkGone(err); err != nil {
			continue
		}
		for _, object := range list.Items {
			if metav1.GetControllerOf(&object) == nil && object.GetDeletionTimestamp() == nil {
				s.objects[kind+"/"+object.GetName()] = &object
			}
		}
	}
	return s
}

func (h *H) snapshotKinds() map[schema.GroupVersionResource]string {
	h.t.Helper()
	lists, err := h.Client.Discovery().ServerPreferredNamespacedResources()
	if !discovery.IsGroupDiscoveryFailedError(err) {
		check.NoError(h.t, err)
	}
	kinds := map[schema.GroupVersionResource]string{}
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		check.NoError(h.t, err)
		if strings.HasSuffix(version.Group, groupSuffix) && version.Group != h.Group() {
			continue // another test's
		}
		for _, resource := range list.APIResources {
			if slices.Contains(resource.Verbs, "list") && !slices.Contains(selfUpdatingKinds, resource.Kind) {
				kinds[version.WithResource(resource.Name)] = resource.Kind
			}
		}
	}
	return kinds
}

// Changes lists what has happened since, sorted by object: "created Kind/name", and likewise
// "deleted", "replaced" for a new UID and "changed" for a new resourceVersion.
func (s *Snapshot) Changes() (changes []string) {
	s.h.t.Helper()
	now := s.h.Snapshot(s.selector).objects
	all := maps.Clone(now)
	maps.Copy(all, s.objects)
	for _, ref := range slices.Sorted(maps.Keys(all)) {
		switch before, after := s.objects[ref], now[ref]; {
		case before == nil:
			changes = append(changes, "created "+ref)
		case after == nil:
			changes = append(changes, "deleted "+ref)
		case before.GetUID() != after.GetUID():
			changes = append(changes, "replaced "+ref)
		case before.GetResourceVersion() != after.GetResourceVersion() && !onlyStatusChanged(before, after):
			changes = append(changes, "changed "+ref)
		}
	}
	return changes
}

// Changed expects exactly these Changes, in any order.
func (s *Snapshot) Changed(want ...string) {
	s.h.t.Helper()
	if got := s.Changes(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		s.h.t.Fatalf("the namespace's changes are %q, want %q", got, want)
	}
}

// Unchanged expects no Changes.
func (s *Snapshot) Unchanged() {
	s.h.t.Helper()
	s.Changed()
}

// onlyStatusChanged reports whether the cluster's own work explains a new resourceVersion: a
// controller may still be writing a status when a test takes its snapshot.
func onlyStatusChanged(before, after *unstructured.Unstructured) bool {
	_, hasStatus := after.Object["status"]
	return hasStatus && cmp.Equal(withoutStatus(before), withoutStatus(after))
}

func withoutStatus(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	delete(object.Object, "status")
	unstructured.RemoveNestedField(object.Object, "spec", "nodeName")
	object.SetResourceVersion("")
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	delete(annotations, "deployment.kubernetes.io/revision")
	object.SetAnnotations(annotations)
	object.SetManagedFields(slices.DeleteFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "status"
	}))
	return object
}
