package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kdeploy/kdeploy/internal/operation"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// stacksAtOnce lets the rest go while some stacks are stuck.
const stacksAtOnce = 16

const leaseRights = "check that this account has get, list, create, update and delete on leases.coordination.k8s.io"

// Collection says which stacks are garbage.
type Collection struct {
	Narrow stack.Selector // only stacks with these labels are looked at
	Key    string         // if set, stacks whose selector has this key go unless Keep names its value
	Keep   KeepList
}

// why says why a stack with this record is garbage, or returns "".
func (c Collection) why(record lease.Record) string {
	pairs, _ := stack.ParseLabels(record.Selector)
	value, keyed := pairs[c.Key]
	switch {
	case record.Pinned:
		return ""
	case record.Expired(time.Now()):
		return "it expired at " + record.Expires.Format(time.RFC3339)
	case keyed && !c.Keep.Has(value):
		return fmt.Sprintf("its %s is not in the list to keep", c.Key)
	}
	return ""
}

// Collect destroys the stacks that are garbage, and lists them in res.
func Collect(ctx context.Context, env operation.Env, collection Collection, removal Removal, res *result.Result) error {
	res.Refused, res.DryRun, res.Stacks = true, removal.DryRun, []result.Stack{}
	if err := removal.checkNamespace(env.Cluster.Namespace); err != nil {
		return err
	}
	catalog, err := env.Survey(ctx, res)
	if err != nil {
		return err
	}
	// Without the records, a pinned stack would look like any other.
	if _, err := lease.List(ctx, env.Cluster); err != nil {
		return problem.Problem{
			Cause:  fmt.Sprintf("expiry and pins are kept in Leases, which cannot be listed: %v", env.Cluster.Explain(err)),
			Remedy: leaseRights,
		}
	}
	stacks, err := Find(ctx, env, catalog, collection.Narrow)
	if err != nil {
		return err
	}
	var due []garbage
	for _, known := range stacks {
		if env.WarnIf(known.unreadable); known.unreadable == nil && collection.why(known.Record) != "" {
			target := Target{Selector: known.Pairs(), Global: known.Global}
			due = append(due, garbage{collection, known, &teardown{Env: env, Target: target, catalog: catalog, deleteData: removal.DeleteData}})
		}
	}

	if removal.Confirm != nil && !removal.DryRun {
		// A stack that cannot be shown has nothing approved, and fails by itself in the real sweep.
		preview := *res
		if err := sweep(ctx, due, true, &preview); err != nil && ctx.Err() != nil {
			return err
		}
		if preview.Changes() {
			if err := removal.Confirm(ctx, &preview); err != nil {
				return err
			}
		}
	}
	res.Refused = false
	return sweep(ctx, due, removal.DryRun, res)
}

// garbage is a stack that was due to go when the stacks were listed.
type garbage struct {
	collection Collection
	listed     Known
	teardown   *teardown
}

func sweep(ctx context.Context, due []garbage, dryRun bool, res *result.Result) error {
	res.Stacks = make([]result.Stack, len(due))
	err := parallel.Each(stacksAtOnce, due, func(i int, each garbage) (err error) {
		res.Stacks[i], err = each.collect(ctx, dryRun)
		return err
	})
	for _, each := range res.Stacks {
		res.Resources = append(res.Resources, each.Resources...)
	}
	return err
}

func (g garbage) collect(ctx context.Context, dryRun bool) (summary result.Stack, err error) {
	t := g.teardown
	summary = g.listed.summary()
	summary.Action, summary.Message = result.Pruned, g.collection.why(g.listed.Record)
	switch {
	case t.id() != g.listed.ID:
		// A mark that was edited by hand must not be read as some other stack's selector.
		summary.Action, summary.Message = result.Kept, "its mark is not a selector that kdeploy wrote"
		return summary, nil
	case dryRun:
		if err = t.preview(ctx); err != nil {
			t.decisions = nil
		}
		t.approved = t.going()
	default:
		err = g.destroy(ctx)
	}
	switch {
	case err != nil:
		summary.Action, summary.Message = result.Skipped, "it could not be removed in full"
	case !dryRun && !t.begun:
		summary.Action, summary.Message = result.Kept, "it has been deployed or removed in the meantime"
	case t.leavesData() && len(t.going()) == 0:
		summary.Action, summary.Message = result.Kept, "only its data is left"
	}
	if dryRun || t.begun {
		summary.Resources = t.resources()
	}
	return summary, err
}

func (g garbage) destroy(ctx context.Context) error {
	lock, err := g.teardown.Locker().Acquire(ctx, g.listed.ID, nil)
	if errors.Is(err, lease.ErrNotAllowed) {
		return problem.Problem{Cause: "this account may not lock " + stack.Name(g.listed.Selector), Remedy: leaseRights}
	} else if err != nil {
		return err
	}
	// A deploy since the list was made has renewed the stack, or is of a branch newer than the list.
	return g.teardown.run(ctx, lock, func(record lease.Record) bool {
		return g.collection.why(record) != "" && record.Time.Equal(g.listed.Time)
	})
}
