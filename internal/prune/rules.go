// Package prune decides which live objects may go, says why the rest stay, and deletes.
package prune

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// Name identifies an object whatever its API version.
type Name struct {
	Kind schema.GroupKind
	Name string
}

// Scope is what one command may delete.
type Scope struct {
	Cluster     *cluster.Client
	Catalog     *cluster.Catalog
	Selector    stack.Selector
	Concurrency int
	AdoptAll    bool
	DeleteData  bool
	Teardown    bool                // the whole stack is going, running tasks too
	Deployed    sets.Set[types.UID] // the objects of this deploy
	Needed      map[Name]result.Ref // ConfigMaps and Secrets, each with a workload that needs it
	Claims      sets.Set[types.UID] // claims that the stack's StatefulSets made

	owners     *claimOwners
	neighbours *neighbours
	runs       sets.Set[types.UID]      // Pods that `run` made from the stack's unmarked PodTemplates
	protected  map[types.UID]result.Ref // owners of objects that must stay
}

// NewScope readies a scope whose settings are filled in.
func NewScope(s Scope) *Scope {
	s.Deployed, s.Needed, s.runs = sets.New[types.UID](), map[Name]result.Ref{}, sets.New[types.UID]()
	s.Forget()
	return &s
}

// Decision is the fate of one live object that is not in the templates.
type Decision struct {
	inventory.Object
	Keep      string // why it stays; "" if it goes
	Ours      bool   // it is the stack's own, whether it stays or not
	HoldsData bool   // it stays only for want of --delete-data
	Task      bool   // a Pod or Job that has finished
	quiet     bool   // nobody would expect it to go, so its staying is not worth a line
}

// Goes reports whether the object is to be deleted.
func (d Decision) Goes() bool { return d.Keep == "" && !d.quiet }

// Resource is the decision as a line of the result.
func (d Decision) Resource() result.Resource {
	if d.Goes() {
		return result.Resource{Ref: d.Ref(), Action: result.Pruned}
	}
	return result.Resource{Ref: d.Ref(), Action: result.Kept, Health: result.Health{Message: d.Keep}}
}

// Decide gives a decision for each object that is to go or whose staying deserves a reason.
func (s *Scope) Decide(ctx context.Context, objects []inventory.Object) ([]Decision, error) {
	var candidates []inventory.Object
	seen := sets.New[types.UID]()
	for _, object := range objects {
		// One object can be served under two API groups.
		if !s.Deployed.Has(object.GetUID()) && !seen.Has(object.GetUID()) {
			seen.Insert(object.GetUID())
			candidates = append(candidates, object)
		}
	}
	all := make([]Decision, len(candidates))
	err := parallel.Each(s.Concurrency, candidates, func(i int, object inventory.Object) (err error) {
		all[i], err = s.decide(ctx, object)
		return err
	})
	if err != nil {
		return nil, err
	}
	if all, err = s.addUnmarkedRuns(ctx, all); err != nil {
		return nil, err
	}
	decisions := slices.DeleteFunc(all, func(d Decision) bool { return d.quiet })
	return decisions, s.spareNeedsOfWhatStays(ctx, decisions)
}

func (s *Scope) decide(ctx context.Context, object inventory.Object) (d Decision, err error) {
	d = s.byMetadata(object)
	if !d.Goes() {
		return d, nil
	}
	kind := object.Kind.GroupKind()
	if object.Whole() == nil && (kind == workload.Pod || kind == workload.Job || kind == workload.StatefulSet) {
		return s.lookAgain(ctx, object)
	}
	if kind == workload.Pod || kind == workload.Job {
		d.Task, _ = verdict.Finished(object.Whole())
		if !d.Task && !s.Teardown && runsToAnEnd(object.Whole()) {
			d.Keep = "it is still running"
			return d, nil
		}
	}
	if d.Keep, err = s.dependantAtRisk(ctx, object); d.Keep != "" {
		return d, err
	}
	d.Keep, err = s.dataAtRisk(ctx, object)
	d.HoldsData = d.Keep != ""
	return d, err
}

// runsToAnEnd reports whether an unfinished Pod or Job is a task that must be left to finish: one that
// nobody dropped from the templates, or one that has begun, since its name may differ in every deploy.
func runsToAnEnd(live *unstructured.Unstructured) bool {
	if _, fromRun := live.GetAnnotations()[stack.RunKey]; fromRun || live.GetGenerateName() != "" {
		return true
	}
	if workload.KindOf(live) == workload.Job {
		active, _, _ := unstructured.NestedInt64(live.Object, "status", "active")
		return active > 0 && stack.Predeployed.Of(live) == "true"
	}
	policy, _, _ := unstructured.NestedString(live.Object, "spec", "restartPolicy")
	phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
	return policy != "Always" && phase == "Running"
}

// lookAgain decides from a fresh read of the whole object.
func (s *Scope) lookAgain(ctx context.Context, object inventory.Object) (Decision, error) {
	live, err := s.Cluster.Find(ctx, object.Kind, object.GetName())
	switch {
	case err != nil:
		return Decision{Object: object, Keep: "it could not be read"}, fmt.Errorf("cannot read %s: %w", object.Ref(), s.Cluster.Explain(err))
	case live == nil:
		return Decision{Object: object, quiet: true}, nil
	case live.GetUID() != object.GetUID():
		return Decision{Object: object, Keep: "someone has replaced it by a new object of that name"}, nil
	}
	return s.decide(ctx, inventory.Object{Kind: object.Kind, Object: live})
}

// byMetadata applies every rule that needs no more than the object's metadata.
func (s *Scope) byMetadata(object inventory.Object) Decision {
	d := Decision{Object: object}
	kind := object.Kind.GroupKind()
	applied, wasApplied := stack.AppliedLabels(object, kind.Kind)
	mark, marked := stack.MarkOf(object)
	madeByStack := (s.Claims.Has(object.GetUID()) || s.runs.Has(object.GetUID())) && !marked && !wasApplied
	switch controller := metav1.GetControllerOf(object); {
	case s.Deployed.Has(object.GetUID()):
		d.Keep = "it is part of this deploy"
	case madeByStack:
		d.Ours, d.Keep = true, s.whyOwnStays(object)
	case !s.Selector.Matches(object.GetLabels()):
		d.Keep = "its labels no longer match the selector"
	case !wasApplied:
		d.Keep = "neither kdeploy nor kubectl apply applied it"
		d.quiet = controller != nil || len(s.Selector) == 0 || kind == schema.GroupKind{Kind: "Endpoints"} || kind == workload.Claim && !s.Teardown
	case marked && mark != s.Selector.String() && !s.AdoptAll:
		d.Keep = "it belongs to " + stack.Name(mark)
	case !s.Selector.Matches(applied):
		d.Keep = "the selector's labels were not applied to it, but added some other way"
	case controller != nil:
		d.Keep = fmt.Sprintf("%s/%s controls it", controller.Kind, controller.Name)
	default:
		d.Ours, d.Keep = true, s.whyOwnStays(object)
		d.quiet = object.GetDeletionTimestamp() != nil && !s.Teardown
	}
	return d
}

func (s *Scope) whyOwnStays(object inventory.Object) string {
	if reason := neverDeleted(object); reason != "" {
		return reason
	}
	if user, needed := s.Needed[Name{object.Kind.GroupKind(), object.GetName()}]; needed {
		return user.String() + " needs it"
	}
	return ""
}

func neverDeleted(object inventory.Object) string {
	switch kind := object.Kind.GroupKind(); {
	case stack.IsShared(object):
		return "it is shared"
	case kind == workload.Secret && object.GetName() == stack.KeySecret:
		return "it holds the ejson keys"
	case kind.Group == "" && (kind.Kind == "Namespace" || kind.Kind == "Node"):
		return kind.Kind + "s are never deleted"
	}
	return ""
}
