package prune

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// Removal is the deletion of a whole stack.
type Removal struct {
	Decisions []Decision
	PVCs      []types.UID // those that its StatefulSets made, for its record to keep
	// Confirmed says that the user has agreed to exactly these deletions, so none is added.
	Confirmed bool
}

// PlanRemoval decides about a stack's objects, the Pods that `run` made for it, and the PVCs of its
// StatefulSets. recorded are the PVCs of StatefulSets that were deleted earlier.
func (p *Pruner) PlanRemoval(ctx context.Context, objects []cluster.Object, recorded []types.UID) (Removal, error) {
	// The Pods come first, or they would count as users of the stack's configuration.
	decisions, err := p.withRunPods(ctx, p.Decide(objects))
	if err == nil {
		decisions, err = p.Check(ctx, decisions)
	}
	if err != nil {
		return Removal{}, err
	}
	return p.withPVCs(ctx, Removal{Decisions: decisions, PVCs: recorded})
}

// withUnapplied adds objects that the stack made without applying them, in place of any earlier decision about them.
func (p *Pruner) withUnapplied(ctx context.Context, decisions []Decision, objects []cluster.Object) ([]Decision, error) {
	made := sets.New(UIDs(objects)...)
	others := slices.DeleteFunc(slices.Clone(decisions), func(d Decision) bool { return made.Has(d.GetUID()) })
	return p.Check(ctx, append(others, p.Decide(objects)...))
}

// withRunPods adds the Pods that `run` made from a PodTemplate that goes. They have no mark if the
// template, applied by some other program, had none.
func (p *Pruner) withRunPods(ctx context.Context, decisions []Decision) ([]Decision, error) {
	templates := sets.New[string]()
	for _, object := range Going(decisions) {
		if object.Kind.GroupKind() == kube.PodTemplate {
			templates.Insert(object.GetName())
		}
	}
	if len(templates) == 0 {
		return decisions, nil
	}
	all, err := p.read(ctx, referableKinds(Going(decisions)))
	if err != nil {
		return nil, err
	}
	pods := slices.DeleteFunc(slices.Clone(all.objects), func(pod cluster.Object) bool {
		_, marked := stack.MarkOf(pod)
		return marked || pod.Kind.GroupKind() != kube.Pod || !templates.Has(stack.RunPodTemplate(pod))
	})
	p.runPods = sets.New(UIDs(pods)...)
	return p.withUnapplied(ctx, decisions, pods)
}

// withPVCs adds the PVCs that the stack's StatefulSets made. If it fails, it returns removal as it was.
func (p *Pruner) withPVCs(ctx context.Context, removal Removal) (Removal, error) {
	pvcs, err := p.StatefulSetPVCs(ctx, removal.Decisions, removal.PVCs)
	if err != nil {
		return removal, err
	}
	next := Removal{PVCs: UIDs(pvcs), Confirmed: removal.Confirmed}
	p.pvcs = sets.New(next.PVCs...)
	if next.Decisions, err = p.withUnapplied(ctx, removal.Decisions, pvcs); err == nil {
		err = p.keepPVCsOfOtherStacks(ctx, next)
	}
	if err != nil {
		return removal, err
	}
	return next, nil
}

// keepPVCsOfOtherStacks keeps the PVCs that another stack has on record too, because its StatefulSet
// had the same name. They hold the data of both, so they are deleted with the last of the two.
func (p *Pruner) keepPVCsOfOtherStacks(ctx context.Context, removal Removal) error {
	goes := func(d Decision) bool { return d.Goes() && slices.Contains(removal.PVCs, d.GetUID()) }
	if !slices.ContainsFunc(removal.Decisions, goes) {
		return nil
	}
	leases, err := lease.List(ctx, p.client)
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("cannot tell whether other stacks have used the PVCs: %w", p.client.Explain(err))
	}
	own := lease.ID{Selector: p.Selector.String(), Global: p.Global}
	for _, other := range leases {
		for i, pvc := range removal.Decisions {
			if other.ID != own && goes(pvc) && slices.Contains(other.PVCs, pvc.GetUID()) {
				removal.Decisions[i].Keep = "it is also a leftover of " + stack.Name(other.Selector)
			}
		}
	}
	return nil
}

// reconsider decides again about the configuration that was kept for another object, once the workloads have gone.
// That object may have been an operator's, and gone with its custom resource.
func (p *Pruner) reconsider(removal Removal) {
	for i, decision := range removal.Decisions {
		if decision.Leftover && tierOf(decision.Kind) > workloadTier && !removal.Confirmed {
			removal.Decisions[i] = p.decide(decision.Object)
		}
	}
}

// Remove deletes tier by tier, each once the one before has gone with all its dependants, and returns what became of each object.
func (p *Pruner) Remove(ctx context.Context, removal Removal, hooks Hooks) (Removal, error) {
	ctx, cancel := context.WithTimeout(ctx, WaitLimit)
	defer cancel()
	removal.Decisions = slices.Clone(removal.Decisions)
	err := p.inTiers(ctx, &removal.Decisions, func(current tier, scope *Scope, going []*Decision) error {
		err := p.deleteWithDependants(ctx, scope, going, hooks)
		if len(going) > 0 {
			p.around = nil // time has passed
		}
		if err == nil && current == workloadTier {
			removal, err = p.withPVCs(ctx, removal) // a StatefulSet may have made another just before it went
			p.reconsider(removal)
		}
		return err
	})
	return removal, err
}
