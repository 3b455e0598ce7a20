package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/operation"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// Removal is how stacks are to be removed.
type Removal struct {
	DeleteData bool
	DryRun     bool
	Protected  []string // namespaces
	// Confirm is shown what would go, and stops the command by returning an error. nil asks nothing.
	Confirm func(ctx context.Context, preview *result.Result) error
}

func (r Removal) checkNamespace(namespace string) error {
	if !slices.Contains(r.Protected, namespace) {
		return nil
	}
	return problem.Problem{
		Cause:  fmt.Sprintf("namespace %s is protected, so nothing in it is deleted", namespace),
		Remedy: "pass --protected-namespaces a list without it, or ''",
	}
}

// Destroy removes a stack by the prune rules and waits until it has gone. An absent stack is a success.
func Destroy(ctx context.Context, env operation.Env, target Target, removal Removal, res *result.Result) error {
	res.Refused, res.DryRun = true, removal.DryRun
	if err := removal.checkNamespace(env.Cluster.Namespace); err != nil && !target.Global {
		return err
	}
	catalog, err := env.Survey(ctx, res)
	if err != nil {
		return err
	}
	t := &teardown{Env: env, Target: target, catalog: catalog, deleteData: removal.DeleteData}
	if removal.DryRun || removal.Confirm != nil {
		if err := t.preview(ctx); err != nil {
			return err
		}
		if removal.DryRun {
			res.Refused, res.Resources = false, t.resources()
			return nil
		}
		if t.approved = t.going(); len(t.approved) > 0 {
			preview := *res
			preview.Resources = t.resources()
			if err := removal.Confirm(ctx, &preview); err != nil {
				return err
			}
		}
	}
	lock, err := t.LockExisting(ctx, t.id())
	if err != nil {
		return err
	}
	err = t.run(ctx, lock, func(lease.Record) bool { return true })
	if res.Refused = !t.begun && err != nil; !res.Refused {
		res.Resources = t.resources()
	}
	return err
}

// teardown is the removal of one stack.
type teardown struct {
	operation.Env
	Target
	catalog    *cluster.Catalog
	deleteData bool
	approved   sets.Set[types.UID] // all that may go, if the user was to be asked; else nil

	record    lease.Record
	scope     *prune.Scope
	decisions []prune.Decision
	begun     bool
}

func (t *teardown) preview(ctx context.Context) error {
	seen, err := t.ReadLease(ctx, t.id())
	if err != nil {
		return err
	}
	if seen != nil {
		t.record = seen.Record
	}
	return t.plan(ctx)
}

// run removes the stack and frees its lock, if wanted still says so of the record that it finds there.
func (t *teardown) run(ctx context.Context, lock *lease.Lock, wanted func(lease.Record) bool) error {
	if t.record = lock.Record(); !wanted(t.record) {
		t.WarnIf(lock.Release(t.record))
		return nil
	}
	err := t.plan(lock.Context())
	if err == nil {
		err = t.checkApproved()
	}
	if err == nil && !lock.Real() && len(t.record.Claims) > 0 {
		// Once a StatefulSet has gone, only a record can say whose its claims were.
		switch created, err := t.Locker().Acquire(ctx, t.id(), &lease.Record{}); {
		case err == nil:
			return t.run(ctx, created, wanted)
		case !errors.Is(err, lease.ErrNotAllowed):
			return err
		case !t.deleteData:
			t.Progress.Warn("without a Lease the StatefulSets' claims cannot be recorded, so no later destroy will find them; delete them by hand")
		}
	}
	if err == nil {
		t.record.Result = lease.Unfinished
		err = lock.Save(t.record)
	}
	if err != nil {
		err = result.Blame(lock.Context(), err)
		t.WarnIf(lock.Release(lock.Record()))
		return err
	}

	t.begun = true
	if err := t.remove(lock); err != nil {
		var outcome result.Result
		outcome.Fail(lock.Context(), err)
		t.record.Result = string(outcome.Verdict())
		err = result.Blame(lock.Context(), err)
		t.WarnIf(lock.Release(t.record))
		return err
	}
	if t.leavesData() {
		t.record.Result = lease.Leftovers
		return lock.Release(t.record)
	}
	return lock.Remove()
}

func (t *teardown) going() sets.Set[types.UID] {
	going := sets.New[types.UID]()
	for _, decision := range t.decisions {
		if decision.Goes() {
			going.Insert(decision.GetUID())
		}
	}
	return going
}

// checkApproved keeps a yes from covering what a deploy has added since the question, which is asked without the lock.
func (t *teardown) checkApproved() error {
	if t.approved == nil || t.approved.IsSuperset(t.going()) {
		return nil
	}
	return problem.Problem{
		Cause:  stack.Name(t.Selector.String()) + " has gained objects whose deletion was not confirmed",
		Remedy: "run the command again to see them",
	}
}

func (t *teardown) leavesData() bool {
	return slices.ContainsFunc(t.decisions, func(d prune.Decision) bool { return d.HoldsData })
}

func (t *teardown) resources() []result.Resource {
	var resources []result.Resource
	for _, decision := range t.decisions {
		resources = append(resources, decision.Resource())
	}
	return resources
}
