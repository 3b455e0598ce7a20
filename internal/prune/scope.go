// Package prune decides which live objects may be deleted and says why the others stay.
// Every deletion of a user's object goes through it.
package prune

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// Scope is what one command may delete. It makes no request.
type Scope struct {
	Selector   stack.Selector
	Global     bool
	AdoptAll   bool
	DeleteData bool
	Destroy    bool                // the whole stack is being deleted, running tasks too
	Deployed   sets.Set[types.UID] // the objects of this deploy

	needed    map[kube.Name]result.Ref // each with an object that stays and requires it
	pvcs      sets.Set[types.UID]      // made by the stack's StatefulSets, and used by none that stays
	runPods   sets.Set[types.UID]      // made by `run` from the stack's unmarked PodTemplates
	protected map[types.UID]result.Ref // owners, each with a dependant that must stay
}

func (s Scope) clone() Scope {
	needed := map[kube.Name]result.Ref{}
	maps.Copy(needed, s.needed)
	s.Deployed, s.needed = s.Deployed.Clone(), needed
	return s
}

// AddReferences notes that referrer stays, and requires what object requires.
func (s *Scope) AddReferences(referrer result.Ref, object *unstructured.Unstructured) {
	if s.needed == nil {
		s.needed = map[kube.Name]result.Ref{}
	}
	for _, required := range kube.Requires(object) {
		s.needed[required] = referrer
	}
}

// Protect notes the owners of those objects that must stay, since the garbage collector would delete them with their owner.
func (s *Scope) Protect(objects []cluster.Object) { s.protected = s.ownersOfWhatStays(objects) }

func (s *Scope) ownersOfWhatStays(objects []cluster.Object) map[types.UID]result.Ref {
	var graph kube.OwnerGraph
	for _, object := range objects {
		graph.Add(object)
	}
	protected := map[types.UID]result.Ref{}
	for _, object := range slices.Backward(objects) {
		owners := graph.Owners(object.GetUID())
		if len(owners) > 0 && (s.Deployed.Has(object.GetUID()) || s.Selector.MustOutlive(object, object.Kind.Kind, s.AdoptAll)) {
			for _, owner := range owners {
				protected[owner.UID] = object.Ref()
			}
		}
	}
	return protected
}

// Decision says whether one live object that is not in the templates is deleted.
type Decision struct {
	cluster.Object
	Keep      string // why it stays; "" if it goes
	Ours      bool   // it is the stack's own, whether it stays or not
	HoldsData bool   // it stays only because --delete-data was not given
	Finished  bool   // a Pod or Job that has finished
	ignored   bool   // nobody would expect it to be deleted, so the result does not mention it
}

// Goes reports whether the object is to be deleted.
func (d Decision) Goes() bool { return d.Keep == "" && !d.ignored }

// Resource is the decision as a line of the result.
func (d Decision) Resource() result.Resource {
	if d.Goes() {
		return result.Resource{Ref: d.Ref(), Action: result.Pruned}
	}
	return result.Resource{Ref: d.Ref(), Action: result.Kept, Health: result.Health{Message: d.Keep}}
}

// Resources are the decisions as lines of the result.
func Resources(decisions []Decision) (resources []result.Resource) {
	for _, decision := range decisions {
		resources = append(resources, decision.Resource())
	}
	return resources
}

// Going returns the objects that the decisions delete.
func Going(decisions []Decision) (objects []cluster.Object) {
	for _, decision := range decisions {
		if decision.Goes() {
			objects = append(objects, decision.Object)
		}
	}
	return objects
}

// UIDs lists the objects' UIDs.
func UIDs(objects []cluster.Object) (uids []types.UID) {
	for _, object := range objects {
		uids = append(uids, object.GetUID())
	}
	return uids
}

// Decide applies the rules to the objects that are not deployed. It leaves out those that nobody would
// expect to be deleted. A deletion is not final until Pruner.Check has passed it.
func (s *Scope) Decide(objects []cluster.Object) (decisions []Decision) {
	seen := s.Deployed.Clone()
	for _, object := range objects {
		if seen.Has(object.GetUID()) { // one object can be served under two API groups
			continue
		}
		seen.Insert(object.GetUID())
		if decision := s.decide(object); !decision.ignored {
			decisions = append(decisions, decision)
		}
	}
	return decisions
}

// KeepReferenced cancels the deletion of objects that are still referenced.
func (s *Scope) KeepReferenced(decisions []Decision) []Decision {
	decisions = slices.Clone(decisions)
	for i, decision := range decisions {
		if decision.Goes() {
			decisions[i].Keep = s.keepIfReferenced(decision.Object)
		}
	}
	return decisions
}

// DeletesReferable reports whether anything goes that another object could refer to.
func DeletesReferable(decisions []Decision) bool {
	return slices.ContainsFunc(decisions, func(d Decision) bool { return d.Goes() && kube.IsReferable(d.Kind.GroupKind()) })
}
