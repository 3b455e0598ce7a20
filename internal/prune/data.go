package prune

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/workload"
)

const deleteDataHint = " (--delete-data deletes it)"

// GuardDeletion says why an object of the templates must not be deleted in order to create it again,
// or returns "".
func (s *Scope) GuardDeletion(ctx context.Context, kind cluster.Kind, live *unstructured.Unstructured) (string, error) {
	object := inventory.Object{Kind: kind, Object: live}
	if reason := neverDeleted(object); reason != "" {
		return reason, nil
	}
	if reason, err := s.dependantAtRisk(ctx, object); reason != "" {
		return reason, err
	}
	return s.dataAtRisk(ctx, object)
}

// dataAtRisk says what data would be lost with the object, or returns "".
func (s *Scope) dataAtRisk(ctx context.Context, object inventory.Object) (string, error) {
	kind := object.Kind.GroupKind()
	if !s.DeleteData && (kind == workload.Claim || kind == workload.Definition || kind == schema.GroupKind{Kind: "PersistentVolume"}) {
		return "it holds data" + deleteDataHint, nil
	}
	owners := s.owners.load(ctx, s)
	claim, owned := owners.claims[object.GetUID()]
	switch {
	case owners.err != nil:
		return "its claims could not be read", fmt.Errorf("cannot tell whether deletions would take claims with them: %w", s.Cluster.Explain(owners.err))
	case owned && stack.IsShared(claim):
		return fmt.Sprintf("deleting it would delete the shared claim %s", claim.GetName()), nil
	case s.DeleteData:
		return "", nil
	case owned:
		return fmt.Sprintf("deleting it would delete the claim %s%s", claim.GetName(), deleteDataHint), nil
	case kind == workload.StatefulSet && deletesItsClaims(object.Whole()):
		return "deleting it would delete its claims" + deleteDataHint, nil
	case owners.blind && object.Kind.Custom() && object.Kind.Namespaced:
		return "this account cannot see whether it owns any claim" + deleteDataHint, nil
	}
	return "", nil
}

func deletesItsClaims(set *unstructured.Unstructured) bool {
	policy, _, _ := unstructured.NestedString(set.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	return policy == "Delete" && len(claimTemplates(set)) > 0
}

// claimOwners knows which objects have a claim among their dependants, however far down.
type claimOwners struct {
	once   sync.Once
	err    error
	blind  bool // the account may not list all that it takes to know
	claims map[types.UID]metav1.Object
	listed map[cluster.Kind]map[types.UID][]metav1.OwnerReference
}

// Forget drops what the scope has read about dependants, so that the next decision reads it afresh.
func (s *Scope) Forget() { s.owners, s.neighbours = &claimOwners{}, &neighbours{} }

// isScratch reports whether a claim is a pod's generic ephemeral volume, which never outlives that pod.
func isScratch(claim metav1.Object) bool {
	pod := metav1.GetControllerOf(claim)
	return pod != nil && pod.APIVersion == "v1" && pod.Kind == "Pod" && strings.HasPrefix(claim.GetName(), pod.Name+"-") && !stack.IsShared(claim)
}

// Anticipate starts to read what Decide will need if any of the objects may go, so that the
// request overlaps other work.
func (s *Scope) Anticipate(ctx context.Context, objects []inventory.Object) {
	if slices.ContainsFunc(objects, func(o inventory.Object) bool { return !s.Deployed.Has(o.GetUID()) && s.byMetadata(o).Goes() }) {
		go s.owners.load(ctx, s)
	}
}

func (o *claimOwners) load(ctx context.Context, s *Scope) *claimOwners {
	o.once.Do(func() { o.err = o.read(ctx, s) })
	return o
}

func (o *claimOwners) read(ctx context.Context, s *Scope) error {
	o.claims, o.listed = map[types.UID]metav1.Object{}, map[cluster.Kind]map[types.UID][]metav1.OwnerReference{}
	claims, err := o.list(ctx, s, cluster.Claims)
	for i := 0; i < len(claims) && err == nil; i++ {
		if !isScratch(&claims[i]) {
			err = o.climb(ctx, s, &claims[i], claims[i].OwnerReferences)
		}
	}
	return err
}

func (o *claimOwners) list(ctx context.Context, s *Scope, kind cluster.Kind) ([]metav1.PartialObjectMetadata, error) {
	items, err := s.Cluster.ListMetadata(ctx, kind, "")
	if apierrors.IsForbidden(err) {
		o.blind = true
		return nil, nil
	}
	return items, err
}

func (o *claimOwners) climb(ctx context.Context, s *Scope, claim metav1.Object, owners []metav1.OwnerReference) error {
	for _, owner := range owners {
		// A shared claim outranks any other, since no flag lets it go.
		if known, seen := o.claims[owner.UID]; seen && (stack.IsShared(known) || !stack.IsShared(claim)) {
			continue
		}
		o.claims[owner.UID] = claim
		kind, served := s.Catalog.Lookup(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
		if !served {
			continue
		}
		if o.listed[kind] == nil {
			items, err := o.list(ctx, s, kind)
			if err != nil {
				return err
			}
			o.listed[kind] = map[types.UID][]metav1.OwnerReference{}
			for _, item := range items {
				o.listed[kind][item.UID] = item.OwnerReferences
			}
		}
		if err := o.climb(ctx, s, claim, o.listed[kind][owner.UID]); err != nil {
			return err
		}
	}
	return nil
}
