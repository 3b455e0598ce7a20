package apply

import (
	"encoding/base64"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/kubectl/pkg/util"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/kube/managed"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// lastApply is how a live object was applied before.
type lastApply struct {
	original       map[string]any // the configuration last applied; what it has and the template lacks is removed
	serverSide     bool           // kdeploy has applied it on the server side
	onlyServerSide bool           // and no client-side apply has a share in it
	// partial says that original is known only from managedFields, which lose a field once someone changes or removes it.
	partial bool
}

func readLastApply(live *unstructured.Unstructured) lastApply {
	var past lastApply
	entries := managed.Writers(live)
	text, annotated := live.GetAnnotations()[stack.LastAppliedKey]
	past.serverSide = slices.ContainsFunc(entries, appliedByKdeploy)
	past.onlyServerSide = past.serverSide && !annotated && !slices.ContainsFunc(entries, wroteClientSide)

	if !annotated || utiljson.Unmarshal([]byte(text), &past.original) != nil || past.original == nil {
		fields := managed.By(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return appliedByKdeploy(entry) || earlierApplies(live)(entry)
		})
		past.partial = past.serverSide
		past.original = runtime.DeepCopyJSON(fields.ExtractAmong(managed.By(live.GetManagedFields(), anyManager), live.Object))
		if !kube.IsCustom(kube.KindOf(live)) {
			emptyFilledMaps(fields, past.original)
		}
		// What kubectl applied to a Secret as stringData is stored as data.
		for key, value := range fields.At("stringData").Extract(kube.MapAt(live.Object, "data")) {
			kube.SetAt(past.original, value, "data", key)
		}
	} else {
		dropExportedFields(kube.KindOf(live), past.original)
	}
	if kube.KindOf(live) == kube.Secret {
		foldStringData(past.original)
	}
	// An annotation that was copied or exported holds fields that no patch may remove.
	for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "generation", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(past.original, "metadata", field)
	}
	unstructured.RemoveNestedField(past.original, "metadata", "annotations", stack.LastAppliedKey)
	delete(past.original, "status")
	dropBlanks(live.GroupVersionKind(), past.original, nil)
	return past
}

// filledMaps are often written as {}, and then filled by the server. Their record in managedFields is
// the same as that of a value which is owned whole, such as a selector.
var filledMaps = slices.Concat(holderMaps, []string{"strategy", "updateStrategy", "rollingUpdate", "persistentVolumeClaimRetentionPolicy", "behavior", "resources", "securityContext"})

func emptyFilledMaps(fields *managed.Fields, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, content := range value {
			if below := fields.At(name); !below.IsWhole() {
				emptyFilledMaps(below, content)
			} else if slices.Contains(filledMaps, name) {
				clear(kube.MapAt(value, name))
			}
		}
	case []any:
		for _, item := range value {
			if step, found := fields.StepTo(item); found {
				emptyFilledMaps(fields.Below(step), item)
			}
		}
	}
}

func anyManager(metav1.ManagedFieldsEntry) bool { return true }

func appliedByKdeploy(entry metav1.ManagedFieldsEntry) bool {
	return managed.Applied(entry, stack.FieldManager)
}

func wroteClientSide(entry metav1.ManagedFieldsEntry) bool {
	return entry.Operation == metav1.ManagedFieldsOperationUpdate && entry.Subresource == "" &&
		(entry.Manager == stack.FieldManager || entry.Manager == stack.KubectlClientSideManager)
}

// earlierApplies picks the entries of earlier applies of the whole object. Once kdeploy has marked an
// object, what kubectl applies to it on the server side is taken for someone's addition.
func earlierApplies(live *unstructured.Unstructured) func(metav1.ManagedFieldsEntry) bool {
	_, marked := stack.MarkOf(live)
	return func(entry metav1.ManagedFieldsEntry) bool {
		return wroteClientSide(entry) || !marked && managed.Applied(entry, stack.KubectlManager)
	}
}

// foldStringData restates what kubectl applied as stringData, which the server does not keep,
// so that a key that has left the template is removed from data.
func foldStringData(secret map[string]any) {
	for key, value := range kube.MapAt(secret, "stringData") {
		text, _ := value.(string)
		kube.SetAt(secret, base64.StdEncoding.EncodeToString([]byte(text)), "data", key)
	}
	delete(secret, "stringData")
}

// lastApplied is the annotation as kubectl would write it. It leaves the mark out, so that kubectl
// sees no change on its turn, and treats the mark as a foreign field to keep.
func lastApplied(desired *unstructured.Unstructured) (string, error) {
	text, err := util.GetModifiedConfiguration(desired, false, unstructured.UnstructuredJSONScheme)
	unstructured.RemoveNestedField(desired.Object, "metadata", "annotations", stack.LastAppliedKey)
	return string(text), err
}
