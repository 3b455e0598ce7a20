package apply

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/kube/managed"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// wasRestored reports whether a marked object was created anew from an export, as a restore from a backup does.
// Its managedFields then no longer show that kdeploy applied it.
func wasRestored(live *unstructured.Unstructured) bool {
	_, marked := stack.MarkOf(live)
	return marked && !slices.ContainsFunc(managed.Writers(live), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == stack.FieldManager
	})
}

// isRestorer picks the entry of whoever wrote the mark in kdeploy's place, and with it every other field.
func isRestorer(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager != stack.FieldManager &&
		managed.ByManager([]metav1.ManagedFieldsEntry{entry}, entry.Manager).At("metadata", "annotations", stack.MarkKey) != nil
}

// dropExportedFields corrects a last-applied annotation that kubectl create or replace has rewritten from a whole
// exported object. It then holds what the cluster assigned, which no template had and no patch may remove.
func dropExportedFields(kind schema.GroupKind, original map[string]any) {
	if _, exported := kube.MapAt(original, "metadata", "annotations")[stack.MarkKey]; !exported {
		return
	}
	paths := [][]string{
		{"metadata", "annotations"}, {"metadata", "finalizers"}, {"metadata", "ownerReferences"}, {"spec", "replicas"},
		{"spec", "template", "metadata", "annotations", kube.RestartedAtKey},
	}
	switch kind {
	case kube.PVC, kube.PV:
		paths = append(paths, []string{"spec"})
	case kube.Job:
		paths = append(paths, []string{"spec", "selector"}, []string{"spec", "template", "metadata", "labels"})
	}
	for _, path := range paths {
		unstructured.RemoveNestedField(original, path...)
	}
	if metadata := kube.MapAt(original, "spec", "template", "metadata"); len(kube.MapAt(metadata, "annotations")) == 0 {
		delete(metadata, "annotations")
	}
}
