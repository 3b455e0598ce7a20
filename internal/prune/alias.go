package prune

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/cluster"
)

// aliasesOf finds the objects that are really the deployed ones, served under a second API group and with
// another UID, as Calico's policies are. Deleting one would delete the object that was just deployed.
func aliasesOf(deployed sets.Set[types.UID], objects []cluster.Object) sets.Set[types.UID] {
	type version struct{ kind, resourceVersion string }
	groups, kinds := map[version]string{}, sets.New[schema.GroupKind]()
	for _, object := range objects {
		if deployed.Has(object.GetUID()) {
			groups[version{object.Kind.Kind, object.GetResourceVersion()}] = object.Kind.Group
			kinds.Insert(object.Kind.GroupKind())
		}
	}
	aliases := sets.New[types.UID]()
	for _, object := range objects {
		if deployed.Has(object.GetUID()) {
			continue
		}
		group, sameVersion := groups[version{object.Kind.Kind, object.GetResourceVersion()}]
		writtenAsDeployedKind := func(entry metav1.ManagedFieldsEntry) bool {
			written := schema.FromAPIVersionAndKind(entry.APIVersion, object.Kind.Kind).GroupKind()
			return written != object.Kind.GroupKind() && kinds.Has(written)
		}
		if sameVersion && group != object.Kind.Group || object.Kind.Custom() && slices.ContainsFunc(object.GetManagedFields(), writtenAsDeployedKind) {
			aliases.Insert(object.GetUID())
		}
	}
	return aliases
}
