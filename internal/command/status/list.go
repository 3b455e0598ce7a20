package status

import (
	"context"

	"github.com/kdeploy/kdeploy/internal/command"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/find"
)

// List puts in res the stacks whose labels match narrow: those of the client's namespace,
// or of every namespace if it has none.
func List(ctx context.Context, env command.Env, narrow stack.Selector, res *result.Result) error {
	res.Stacks = []result.Stack{}
	catalog, err := env.Discover(ctx, res)
	if err != nil {
		return err
	}
	stacks, err := find.Stacks(ctx, env.Cluster, catalog, env.Progress, narrow)
	for _, found := range stacks {
		res.Stacks = append(res.Stacks, found.Summary())
		result.WarnIf(env.Progress, found.Unreadable)
	}
	return err
}
