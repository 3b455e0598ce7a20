package prune

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/managed"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// Protect notes the owners of those objects that must stay, since deleting an owner would take them along.
func (s *Scope) Protect(objects []inventory.Object) { s.protected = s.ownersOfWhatStays(objects) }

func (s *Scope) ownersOfWhatStays(objects []inventory.Object) map[types.UID]result.Ref {
	byUID := make(map[types.UID]inventory.Object, len(objects))
	for _, object := range objects {
		byUID[object.GetUID()] = object
	}
	owners := map[types.UID]result.Ref{}
	var climb func(from inventory.Object, stays result.Ref)
	climb = func(from inventory.Object, stays result.Ref) {
		for _, owner := range from.GetOwnerReferences() {
			if _, seen := owners[owner.UID]; !seen {
				owners[owner.UID] = stays
				if next, listed := byUID[owner.UID]; listed {
					climb(next, stays)
				}
			}
		}
	}
	for _, object := range objects {
		if len(object.GetOwnerReferences()) > 0 && s.mustStay(object) {
			climb(object, object.Ref())
		}
	}
	return owners
}

func (s *Scope) mustStay(object inventory.Object) bool {
	if s.Deployed.Has(object.GetUID()) {
		return true
	}
	_, applied := stack.AppliedLabels(object, object.Kind.Kind)
	_, marked := stack.ProvenMark(object, object.Kind.Kind)
	others := marked && !s.Selector.Owns(object) && (!s.AdoptAll || !s.Selector.Matches(object.GetLabels()))
	return applied && (stack.IsShared(object) || others)
}

// neighbours are all the objects of the namespace, whatever their labels. Listing them costs more the
// more stacks there are, so it is done only for a teardown, or to delete a custom resource: it is
// operators that make other people's objects their dependants.
type neighbours struct {
	once      sync.Once
	err       error
	objects   []inventory.Object
	protected map[types.UID]result.Ref
}

func (s *Scope) readNeighbours(ctx context.Context, global bool) (*neighbours, error) {
	n := s.neighbours
	n.once.Do(func() {
		live := inventory.Take(ctx, s.Cluster, inventory.Request{Metadata: inventory.Kinds(s.Catalog, global)})
		if _, n.err = live.Check(s.Catalog, nil); ctx.Err() != nil {
			n.err = ctx.Err()
		}
		n.objects, n.protected = live.Objects, s.ownersOfWhatStays(live.Objects)
	})
	return n, n.err
}

// dependantAtRisk names an object that must stay and would go with this one, or returns "".
func (s *Scope) dependantAtRisk(ctx context.Context, object inventory.Object) (string, error) {
	dependant, owns := s.protected[object.GetUID()]
	if !owns && (s.Teardown || object.Kind.Custom()) {
		n, err := s.readNeighbours(ctx, !object.Kind.Namespaced)
		if err != nil {
			return "its dependants could not be read", err
		}
		dependant, owns = n.protected[object.GetUID()]
	}
	if !owns {
		return "", nil
	}
	return fmt.Sprintf("it owns %s, which must stay", dependant), nil
}

// addUnmarkedRuns adds the Pods that `run` made from a PodTemplate that is going, and that have no
// mark because the template, applied by some other program, had none.
func (s *Scope) addUnmarkedRuns(ctx context.Context, decisions []Decision) ([]Decision, error) {
	templates := map[string]bool{}
	for _, decision := range decisions {
		if decision.Goes() && decision.Kind.GroupKind() == workload.PodTemplate {
			templates[decision.GetName()] = true
		}
	}
	if !s.Teardown || len(templates) == 0 {
		return decisions, nil
	}
	n, err := s.readNeighbours(ctx, false)
	if err != nil {
		return nil, err
	}
	for _, pod := range n.objects {
		if _, marked := stack.MarkOf(pod); marked || pod.Kind.GroupKind() != workload.Pod || !templates[pod.GetAnnotations()[stack.RunKey]] ||
			managed.ByManager(pod.GetManagedFields(), stack.FieldManager).At("metadata", "annotations", stack.RunKey) == nil {
			continue
		}
		s.runs.Insert(pod.GetUID())
		decision, err := s.decide(ctx, pod)
		if err != nil {
			return nil, err
		}
		decisions = append(slices.DeleteFunc(decisions, func(d Decision) bool { return d.GetUID() == pod.GetUID() }), decision)
	}
	return decisions, nil
}
