package deploy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

const pruneFirstLimit = 5 * time.Minute

// checkAlone keeps a forgotten --selector from wiping the branches.
func (p *pipeline) checkAlone(live inventory.Inventory) error {
	if len(p.Input.Selector) > 0 || p.AdoptAll {
		return nil
	}
	others := live.Stacks()
	delete(others, "")
	if len(others) == 0 {
		return nil
	}
	return problem.Problem{
		Cause: fmt.Sprintf("with no --selector the stack is all of namespace %s, which holds other stacks: %s",
			p.Cluster.Namespace, strings.Join(slices.Sorted(maps.Keys(others)), "; ")),
		Remedy: "pass --selector; or pass --adopt-all to take their objects over and prune those that are not in these templates",
	}
}

// protectDeployed tells the scope which live objects are in the templates. It goes by name,
// since an object may be listed at another version than its template has.
func (l *plan) protectDeployed(live inventory.Inventory) {
	named := map[prune.Name]bool{}
	for _, s := range l.steps {
		named[prune.Name{Kind: s.Kind.GroupKind(), Name: s.Name}] = true
	}
	for _, object := range live.Objects {
		if named[prune.Name{Kind: object.Kind.GroupKind(), Name: object.GetName()}] {
			l.scope.Deployed.Insert(object.GetUID())
		}
	}
	l.scope.Protect(live.Objects)
}

func (p *pipeline) planPrune(ctx context.Context, plan *plan, live inventory.Inventory) (err error) {
	if err := p.noteNeeds(ctx, plan, live); err != nil {
		return err
	}
	if plan.decisions, err = plan.scope.Decide(ctx, live.Objects); err != nil {
		return err
	}
	claims, err := plan.scope.MadeClaims(ctx, plan.decisions, nil)
	plan.claims = prune.UIDs(claims)
	errs := []error{err}
	for _, name := range p.PruneFirst {
		errs = append(errs, p.planPruneFirst(plan, name))
	}
	return errors.Join(errs...)
}

func (p *pipeline) planPruneFirst(plan *plan, argument string) error {
	refuse := func(cause, remedy string) error {
		return problem.Problem{Cause: fmt.Sprintf("--prune-first %s: %s", argument, cause), Remedy: remedy}
	}
	word, name, _ := strings.Cut(argument, "/")
	kinds := plan.catalog.Named(word)
	if len(kinds) == 0 || name == "" {
		return refuse("that is not the kind and name of an object", "write KIND/NAME, such as Service/web")
	}
	means := func(kind cluster.Kind, other string) bool {
		return other == name && kind.GroupKind() == kinds[0].GroupKind()
	}
	if slices.ContainsFunc(plan.steps, func(s *step) bool { return means(s.Kind, s.Name) }) {
		return refuse("it is in the templates", "name the old object, which the templates no longer have")
	}
	found := slices.IndexFunc(plan.decisions, func(d prune.Decision) bool { return means(d.Kind, d.GetName()) })
	switch {
	case found < 0:
		p.Progress.Warn(fmt.Sprintf("--prune-first %s: the stack has no such object", argument))
	case !plan.decisions[found].Goes():
		return refuse("it cannot be pruned: "+plan.decisions[found].Keep, "leave the flag out")
	case !slices.Contains(plan.first, &plan.decisions[found]):
		plan.first = append(plan.first, &plan.decisions[found])
	}
	return nil
}

func (p *pipeline) checkPruneSize(plan *plan) error {
	existing, wanted := 0, 0
	for _, s := range plan.steps {
		if s.Task() || s.Runs() && s.Generated() {
			continue
		}
		if wanted++; s.Live != nil {
			existing++
		}
	}
	return p.MaxPrune.Check(plan.decisions, existing, wanted)
}

func (p *pipeline) pruneFirst(ctx context.Context, lock *lease.Lock, plan *plan) error {
	if len(plan.first) == 0 {
		return nil
	}
	p.Progress.Phase(result.Pruning)
	if err := plan.scope.Delete(ctx, plan.first, lock.Check, p.Progress); err != nil {
		return err
	}
	var deleted []inventory.Object
	for _, decision := range plan.first {
		if decision.Goes() {
			deleted = append(deleted, decision.Object)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, pruneFirstLimit)
	defer cancel()
	return plan.scope.AwaitGone(ctx, deleted)
}

func (p *pipeline) prune(ctx context.Context, lock *lease.Lock, plan *plan) error {
	tiers := plan.laterTiers()
	if len(slices.Concat(tiers...)) == 0 {
		return nil
	}
	p.Progress.Phase(result.Pruning)
	for _, s := range plan.steps {
		plan.scope.Deployed.Insert(s.Live.GetUID())
	}
	plan.scope.Forget()
	for i, tier := range tiers {
		if err := plan.scope.Delete(ctx, tier, lock.Check, p.Progress); err != nil {
			prune.HoldBack(tiers[i+1:])
			return err
		}
	}
	return nil
}

// laterTiers are the deletions that wait for a healthy rollout.
func (l *plan) laterTiers() [][]*prune.Decision {
	tiers := prune.Tiers(l.decisions)
	for i, tier := range tiers {
		tiers[i] = slices.DeleteFunc(tier, func(d *prune.Decision) bool { return slices.Contains(l.first, d) })
	}
	return tiers
}

func (l *plan) cancelPrune() {
	for _, decision := range slices.Concat(l.laterTiers()...) {
		decision.Keep = "only a successful deploy prunes"
	}
}
