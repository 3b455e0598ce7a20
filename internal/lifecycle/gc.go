package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/operation"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// stacksAtOnce lets the rest go while some stacks are stuck.
const stacksAtOnce = 16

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
			Remedy: "check that this account has get, list, create, update and delete on leases.coordination.k8s.io",
		}
	}
	stacks, err := Find(ctx, env, catalog, collection.Narrow)
	if err != nil {
		return err
	}
	c := collector{Env: env, Collection: collection, catalog: catalog, deleteData: removal.DeleteData}
	c.garbage = slices.DeleteFunc(stacks, func(known Known) bool {
		env.WarnIf(known.unreadable)
		return known.unreadable != nil || collection.why(known.Record) == ""
	})

	if removal.DryRun {
		res.Refused = false
		return c.sweep(ctx, true, res)
	}
	if removal.Confirm != nil && len(c.garbage) > 0 {
		preview := *res
		if err := c.sweep(ctx, true, &preview); err != nil {
			return err
		}
		if err := removal.Confirm(ctx, &preview); err != nil {
			return err
		}
	}
	res.Refused = false
	return c.sweep(ctx, false, res)
}

type collector struct {
	operation.Env
	Collection
	catalog    *cluster.Catalog
	deleteData bool
	garbage    []Known
}

func (c collector) sweep(ctx context.Context, dryRun bool, res *result.Result) error {
	res.Stacks = make([]result.Stack, len(c.garbage))
	err := parallel.Each(stacksAtOnce, c.garbage, func(i int, known Known) (err error) {
		res.Stacks[i], err = c.collect(ctx, known, dryRun)
		return err
	})
	for _, each := range res.Stacks {
		res.Resources = append(res.Resources, each.Resources...)
	}
	return err
}

func (c collector) collect(ctx context.Context, known Known, dryRun bool) (summary result.Stack, err error) {
	t := &teardown{Env: c.Env, Target: Target{Selector: known.Pairs(), Global: known.Global}, catalog: c.catalog, deleteData: c.deleteData}
	summary = known.summary()
	summary.Action, summary.Message = result.Pruned, c.why(known.Record)
	switch {
	case t.id() != known.ID:
		// A mark that was edited by hand must not be read as some other stack's selector.
		summary.Action, summary.Message = result.Kept, "its mark is not a selector that kdeploy wrote"
		return summary, nil
	case dryRun:
		err = t.preview(ctx)
	default:
		// A deploy since the list was made has renewed the stack, or is of a branch newer than the list.
		err = t.run(ctx, func(record lease.Record) bool { return c.why(record) != "" && record.Time.Equal(known.Time) })
	}
	switch {
	case err != nil:
		summary.Action, summary.Message = result.Skipped, "it could not be removed in full"
	case !dryRun && !t.begun:
		summary.Action, summary.Message = result.Kept, "it has been deployed or removed in the meantime"
	}
	if dryRun && err == nil || t.begun {
		summary.Resources = t.resources()
	}
	return summary, err
}
