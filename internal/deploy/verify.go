package deploy

import (
	"context"
	"slices"

	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// verify judges what no wave has judged. Claims are judged again, now that their pods exist.
func (p *pipeline) verify(ctx context.Context, plan *plan) error {
	p.Progress.Phase(result.Verifying, "")
	steps := slices.DeleteFunc(slices.Clone(plan.steps), func(s *step) bool {
		return s.health.Status == result.Ready && s.Kind.GroupKind() != workload.Claim && !makesPods(s)
	})
	if err := parallel.Each(p.Concurrency, steps, func(_ int, s *step) error { return p.catchUp(ctx, s) }); err != nil {
		return err
	}
	if err := p.await(ctx, plan, steps); err != nil {
		return err
	}
	objects := make([]inventory.Object, len(plan.steps))
	for i, s := range plan.steps {
		objects[i] = inventory.Object{Kind: s.Kind, Object: s.Live}
	}
	p.result.Addresses = p.Addresses(ctx, objects, true)
	return nil
}

// catchUp reads again what an earlier wave wrote and saw become ready, since the answer to that write
// has no status yet. An object that has been changed or replaced since is left for the watch to fail.
func (p *pipeline) catchUp(ctx context.Context, s *step) error {
	if !s.done || s.health.Status != result.Ready {
		return nil
	}
	fresh, err := p.Cluster.Find(ctx, s.Kind, s.Name)
	if fresh != nil && fresh.GetUID() == s.Live.GetUID() && fresh.GetGeneration() == s.Live.GetGeneration() {
		s.Live = fresh
	}
	if err != nil {
		return ctx.Err() // the watch reads it anyway
	}
	return nil
}

// makesPods reports whether the step is a long-running workload. A Service is judged by those it
// fronts, so they take part in the last watch even if they were ready before.
func makesPods(s *step) bool {
	return !s.Runs() && workload.TemplatePaths(s.Kind.GroupKind()) != nil
}

func (p *pipeline) await(ctx context.Context, plan *plan, steps []*step) error {
	targets := make([]rollout.Target, len(steps))
	for i, s := range steps {
		targets[i] = rollout.Target{Resource: s.Kind.Resource(), Object: s.Live, Definition: s.definition, StreamLogs: s.Task()}
		if s.health.Status != result.Ready { // one that passed in its wave starts with a clean slate
			targets[i].Submitted, targets[i].Doubted = s.submitted, plan.doubted
		}
	}
	var err error
	for i, health := range p.Watcher(p.Input.Selector).Await(ctx, targets) {
		if steps[i].health = health; health.Status != result.Ready {
			err = errUnhealthy
		}
	}
	return err
}
