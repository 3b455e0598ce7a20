package stack

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/kube/managed"
)

const (
	// LastAppliedKey is kubectl's annotation for an object's configuration as it was last applied.
	LastAppliedKey = "kubectl.kubernetes.io/last-applied-configuration"
	// KubectlManager applies for kubectl on the server side, and did on the client side before 1.19.
	KubectlManager = "kubectl"
	// KubectlClientSideManager is the field manager of a plain kubectl apply.
	KubectlClientSideManager = "kubectl-client-side-apply"
)

// appliedLabels returns the labels that kdeploy or kubectl apply gave to this very object, and
// whether either of them applied it at all. Controllers copy annotations and labels to what they
// make, so only managedFields, which the server writes, counts as proof.
func appliedLabels(live metav1.Object, kind string) (labels map[string]string, applied bool) {
	entries := live.GetManagedFields()
	written := managed.By(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == FieldManager || entry.Manager == KubectlManager || entry.Manager == KubectlClientSideManager
	}).At("metadata", "annotations")
	byKubectlOnServer := slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return managed.Applied(entry, KubectlManager)
	})
	wroteMark := written.At(MarkKey) != nil
	// Restored from a backup, an object has only its annotations. A copy's would name its original, which is checked below.
	_, marked := MarkOf(live)
	restored := marked && live.GetAnnotations()[LastAppliedKey] != "" && len(live.GetOwnerReferences()) == 0
	if !wroteMark && written.At(LastAppliedKey) == nil && !byKubectlOnServer && !restored {
		return nil, false
	}

	labels = managed.By(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return managed.Applied(entry, FieldManager) || managed.Applied(entry, KubectlManager)
	}).At("metadata", "labels").Keep(live.GetLabels())

	if text, annotated := live.GetAnnotations()[LastAppliedKey]; annotated {
		var last metav1.PartialObjectMetadata
		if json.Unmarshal([]byte(text), &last) != nil || !describes(last, live, kind) {
			return nil, false
		}
		maps.Copy(labels, last.Labels)
	} else if wroteMark {
		// kdeploy marks only what carries the selector's labels.
		mark, _ := MarkOf(live)
		pairs, _ := ParseLabels(mark)
		maps.Copy(labels, pairs)
	}
	return labels, true
}

func describes(last metav1.PartialObjectMetadata, live metav1.Object, kind string) bool {
	named := last.Name == live.GetName() ||
		last.Name == "" && last.GenerateName != "" && strings.HasPrefix(live.GetName(), last.GenerateName)
	return named && last.Kind == kind && (last.Namespace == "" || live.GetNamespace() == "" || last.Namespace == live.GetNamespace())
}

// OwnMark is MarkOf, but ignores a mark that a controller copied from another object.
func OwnMark(live metav1.Object, kind string) (selector string, marked bool) {
	selector, marked = MarkOf(live)
	return selector, marked && WasApplied(live, kind)
}
