package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// goneLimit is how long a stack's objects may take to go.
const goneLimit = 5 * time.Minute

func (t *teardown) plan(ctx context.Context) error {
	t.Progress.Phase(result.Planning)
	request := inventory.Request{Selector: t.Selector, Metadata: inventory.Kinds(t.catalog, t.Global)}
	live, err := t.TakeInventory(ctx, t.catalog, request, t.record.Kinds)
	if err != nil {
		return err
	}
	t.scope = prune.NewScope(prune.Scope{Cluster: t.Cluster, Catalog: t.catalog, Selector: t.Selector, Concurrency: t.Concurrency, DeleteData: t.deleteData, Teardown: true})
	if t.decisions, err = t.scope.Decide(ctx, live.Objects); err != nil {
		return err
	}
	return t.planClaims(ctx)
}

// planClaims adds the claims that the stack's StatefulSets made to the record and to the decisions.
func (t *teardown) planClaims(ctx context.Context) error {
	claims, err := t.scope.MadeClaims(ctx, t.decisions, t.record.Claims)
	if err != nil {
		return err
	}
	t.record.Claims = prune.UIDs(claims)
	made := sets.New(t.record.Claims...)
	t.scope.Claims = made
	decisions, err := t.scope.Decide(ctx, claims)
	if err != nil {
		return err
	}
	if err := t.spareClaimsOfOthers(ctx, decisions); err != nil {
		return err
	}
	t.decisions = append(slices.DeleteFunc(t.decisions, func(d prune.Decision) bool { return made.Has(d.GetUID()) }), decisions...)
	return nil
}

// spareClaimsOfOthers keeps the claims that another stack has on record too, because its StatefulSet
// had the same name. They hold the data of both, so they go with the last of the two.
func (t *teardown) spareClaimsOfOthers(ctx context.Context, claims []prune.Decision) error {
	if !slices.ContainsFunc(claims, prune.Decision.Goes) {
		return nil
	}
	leases, err := lease.List(ctx, t.Cluster)
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("cannot tell whether other stacks have used the claims: %w", t.Cluster.Explain(err))
	}
	for _, other := range leases {
		for i, claim := range claims {
			if other.ID != t.id() && claim.Goes() && slices.Contains(other.Claims, claim.GetUID()) {
				claims[i].Keep = "it is also a leftover of " + stack.Name(other.Selector)
			}
		}
	}
	return nil
}

// remove deletes tier by tier, each once the one before has gone with all that depended on it.
func (t *teardown) remove(lock *lease.Lock) error {
	t.Progress.Phase(result.Pruning)
	ctx, cancel := context.WithTimeout(lock.Context(), goneLimit)
	defer cancel()
	for tier := range prune.Tiers(t.decisions) {
		err := t.removeTier(ctx, lock, prune.Tiers(t.decisions)[tier])
		if err == nil && tier == prune.WorkloadTier {
			err = t.planClaims(ctx) // a StatefulSet may have made another in its last moment
		}
		if err != nil {
			prune.HoldBack(prune.Tiers(t.decisions)[tier+1:])
			return err
		}
	}
	return nil
}

func (t *teardown) removeTier(ctx context.Context, lock *lease.Lock, tier []*prune.Decision) error {
	if len(tier) == 0 {
		return nil
	}
	// Seen before the deletions, since a chain of owners cannot be followed once a link has gone.
	before, err := t.dependants(ctx)
	if err != nil {
		for _, decision := range tier {
			decision.Keep = "the command stopped before its turn"
		}
		return err
	}
	if err := t.scope.Delete(ctx, tier, lock.Check, t.Progress); err != nil {
		return err
	}
	family := &family{}
	var going []inventory.Object
	for _, decision := range tier {
		if decision.Goes() {
			family.add(decision.Object)
			going = append(going, decision.Object)
		}
	}
	for going = append(going, family.adopt(before)...); len(going) > 0; {
		if err := t.awaitGone(ctx, going); err != nil {
			return err
		}
		after, err := t.dependants(ctx)
		if err != nil {
			return err
		}
		going = family.adopt(after)
	}
	return nil
}

func (t *teardown) awaitGone(ctx context.Context, going []inventory.Object) error {
	slow := time.AfterFunc(2*time.Second, func() { t.Progress.Note("waiting for " + describeRemaining(going) + " to go") })
	defer slow.Stop()
	return t.scope.AwaitGone(ctx, going)
}
