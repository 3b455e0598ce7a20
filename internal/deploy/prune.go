package deploy

import (
	"context"

	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
)

func (e *execution) hooks() prune.Hooks {
	return prune.Hooks{MayWrite: e.MayWrite, Progress: e.Progress}
}

// pruneFirst deletes what --prune-first names, and waits until it has gone.
func (e *execution) pruneFirst(ctx context.Context) (err error) {
	if len(e.plan.First) == 0 {
		return nil
	}
	e.Progress.Phase(result.Pruning)
	if e.outcomes.First, err = e.newPruner().Delete(ctx, e.plan.First, e.hooks()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, prune.WaitLimit)
	defer cancel()
	return prune.AwaitGone(ctx, e.Cluster, e.Progress, prune.Going(e.outcomes.First))
}

func (e *execution) prune(ctx context.Context) (err error) {
	if len(prune.Going(e.plan.Decisions)) == 0 {
		return nil
	}
	e.Progress.Phase(result.Pruning)
	pruner := e.newPruner()
	pruner.RolledOut = true
	for _, s := range e.outcomes.Steps {
		pruner.Deployed.Insert(s.Live.GetUID())
	}
	e.outcomes.Decisions, err = pruner.Delete(ctx, e.plan.Decisions, e.hooks())
	return err
}

func (e *execution) newPruner() *prune.Pruner {
	return prune.New(e.Cluster, e.plan.Catalog, e.plan.Scope)
}
