package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/operation"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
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
		if slices.ContainsFunc(t.decisions, prune.Decision.Goes) {
			preview := *res
			preview.Resources = t.resources()
			if err := removal.Confirm(ctx, &preview); err != nil {
				return err
			}
		}
	}
	err = t.run(ctx, func(lease.Record) bool { return true })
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

// run removes the stack under its lock, if wanted still says so of the record that it finds there.
func (t *teardown) run(ctx context.Context, wanted func(lease.Record) bool) error {
	lock, err := t.LockExisting(ctx, t.id())
	if err != nil {
		return err
	}
	return t.runLocked(ctx, lock, wanted, !lock.Real())
}

func (t *teardown) runLocked(ctx context.Context, lock *lease.Lock, wanted func(lease.Record) bool, mayCreateLease bool) error {
	t.record = lock.Record()
	if !wanted(t.record) {
		t.WarnIf(lock.Release(t.record))
		return nil
	}
	err := t.plan(lock.Context())
	if err == nil && mayCreateLease && len(t.record.Claims) > 0 {
		// Once a StatefulSet has gone, only a record can say whose its claims were.
		created, err := t.Locker().Acquire(ctx, t.id(), &lease.Record{})
		if err == nil {
			return t.runLocked(ctx, created, wanted, false)
		}
		if !errors.Is(err, lease.ErrNotAllowed) {
			return err
		}
	}
	if err == nil {
		t.record.Result = lease.Unfinished
		err = lock.Save(t.record)
	}
	if err != nil {
		t.WarnIf(lock.Release(lock.Record()))
		return err
	}

	t.begun = true
	if err := t.remove(lock); err != nil {
		t.record.Result = string(result.Failure)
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
