package operation

import (
	"context"
	"slices"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// Locked runs act in a namespace that exists, holding the lock of the selector's stack if it has
// one, and puts in res what act did. It leaves the stack's record as it is.
func (e Env) Locked(ctx context.Context, selector stack.Selector, res *result.Result, act func(context.Context) ([]result.Resource, error)) (err error) {
	if res.NamespaceLabels, err = e.Cluster.CheckNamespace(ctx); err != nil {
		return err
	}
	if len(selector) > 0 {
		lock, err := e.LockExisting(ctx, lease.ID{Selector: selector.String()})
		if err != nil {
			return err
		}
		defer func() { e.WarnIf(lock.Release(lock.Record())) }()
		ctx = lock.Context()
	}
	res.Resources, err = act(ctx)
	res.Refused = err != nil && len(res.Resources) == 0
	if err == nil && slices.ContainsFunc(res.Resources, func(r result.Resource) bool { return r.Status == result.Waiting }) {
		return context.Cause(ctx)
	}
	return result.Blame(ctx, err)
}
