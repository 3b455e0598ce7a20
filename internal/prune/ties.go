package prune

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// ties are the links from what stays to what may be deleted.
type ties struct {
	referrers  map[place]cluster.Object     // for each object that is required, one that stays and requires it
	dependants map[types.UID]cluster.Object // for each owner, a dependant that must stay
	pvcs       map[types.UID]cluster.Object // for each owner, a PVC or other data among its dependants
	pvcsHidden bool                         // the user cannot see every PVC, or every owner of one
	aliases    sets.Set[types.UID]
	hiddenCRDs sets.Set[string] // the CRDs whose custom resources could not be listed
}

// place identifies an object in the cluster.
type place struct {
	namespace string
	kube.Name
}

func placeOf(object cluster.Object) place { return place{object.GetNamespace(), object.ID()} }

// withTies returns the scope as it is when the objects going are about to be deleted.
func (s Scope) withTies(around *surroundings, going sets.Set[types.UID]) *Scope {
	s.ties = ties{
		referrers: map[place]cluster.Object{}, dependants: map[types.UID]cluster.Object{}, pvcs: map[types.UID]cluster.Object{},
		pvcsHidden: around.skipped.Has(kube.PVC), aliases: aliasesOf(s.Deployed, around.objects), hiddenCRDs: around.hiddenCRDs,
	}
	// Backward, so that the first by kind and name is the one that is named.
	for _, object := range slices.Backward(around.objects) {
		if s.replacing || object.Whole() == nil || !s.remains(object, around, going) {
			continue
		}
		referrer := around.topController(object)
		for _, required := range requires(object.Whole()) {
			// The table does not say which of the two scopes the required object is in.
			s.ties.referrers[place{object.GetNamespace(), required}], s.ties.referrers[place{"", required}] = referrer, referrer
		}
	}
	for _, object := range slices.Backward(around.objects) {
		owners := around.graph.Owners(object.GetUID())
		holdsData := isData(object) && !isEphemeral(object)
		s.ties.pvcsHidden = s.ties.pvcsHidden || holdsData && around.hidesOwnersOf(object)
		mustStay := going.HasAny(owners...) && s.mustStay(object, going)
		for _, owner := range owners {
			if mustStay {
				s.ties.dependants[owner] = object
			}
			// A shared PVC is the one to name, since no flag lets it be deleted.
			if named, found := s.ties.pvcs[owner]; holdsData && (!found || !annotation.IsShared(named)) {
				s.ties.pvcs[owner] = object
			}
		}
	}
	return &s
}

// remains reports whether a live object goes on using what it now refers to.
func (s *Scope) remains(object cluster.Object, around *surroundings, going sets.Set[types.UID]) bool {
	uid, kind, owners := object.GetUID(), object.Kind.GroupKind(), around.graph.Owners(object.GetUID())
	finished, _ := kube.Finished(object.Whole())
	controlled := metav1.GetControllerOf(object) != nil
	switch {
	case finished || object.GetDeletionTimestamp() != nil || going.HasAny(append(owners, uid)...) || s.GoingLater.HasAny(append(owners, uid)...):
		return false
	case s.Deployed.Has(uid):
		return s.RolledOut // until it is written, its template and its dry run say what it will require
	case controlled && kind == kube.ReplicaSet:
		return false // an old one is only history; its Deployment and its pods count
	case controlled && kind == kube.Pod && around.hasLostItsController(object):
		return false // the garbage collector is about to delete it
	case s.KeepsOldPods.HasAny(owners...):
		return true
	case s.Deployed.HasAny(owners...):
		return s.RolledOut && kind != kube.Pod
	}
	return true
}

// mustStay reports whether a dependant is a reason to keep its owners.
func (s *Scope) mustStay(object cluster.Object, going sets.Set[types.UID]) bool {
	otherScope := object.Kind.Namespaced == s.Global
	switch {
	case going.Has(object.GetUID()) || object.GetDeletionTimestamp() != nil:
		return false
	case object.Kind.Group == "" && (object.Kind.Kind == "Namespace" || object.Kind.Kind == "Node"):
		return true // and so must everything in it
	case otherScope && stack.WasApplied(object, object.Kind.Kind):
		return true
	}
	return s.Deployed.Has(object.GetUID()) || s.Selector.MustOutlive(object, object.Kind.Kind, s.AdoptAll) ||
		object.ID() == kube.Name{Kind: kube.Secret, Name: stack.KeySecret} || !s.replacing && s.keepIfReferenced(object) != ""
}

// isEphemeral reports whether a PVC is a pod's generic ephemeral volume, which never outlives that pod.
func isEphemeral(pvc metav1.Object) bool {
	pod := metav1.GetControllerOf(pvc)
	return pod != nil && pod.APIVersion == "v1" && pod.Kind == "Pod" && strings.HasPrefix(pvc.GetName(), pod.Name+"-") && !annotation.IsShared(pvc)
}
