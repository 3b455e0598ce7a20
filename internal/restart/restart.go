// Package restart replaces the pods of workloads without changing what they run.
package restart

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
	"github.com/kdeploy/kdeploy/internal/stack"
)

const concurrency = 16

// Options say what to restart: the named workloads, or with no names those that carry the
// restart annotation and match Selector.
type Options struct {
	Selector                              stack.Selector
	Deployments, StatefulSets, DaemonSets []string
	// Verify waits for the new pods. Those of an OnDelete workload are awaited in any case.
	Verify bool
}

// Run restarts workloads. It writes nothing unless every named one exists and can be restarted.
func Run(ctx context.Context, watcher rollout.Watcher, opts Options) ([]result.Resource, error) {
	workloads, err := choose(ctx, watcher.Cluster, opts)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(workloads, func(w *candidate) bool { return w.outcome.Action != result.Skipped }) {
		return outcomes(workloads), problem.Problem{
			Cause:  "every workload that matches was skipped, so nothing was restarted",
			Remedy: "see the reason beside each",
		}
	}

	watcher.Progress.Phase(result.Applying)
	// With nanoseconds, two restarts in one second still differ.
	stamp := time.Now().UTC().Format(time.RFC3339Nano)
	err = parallel.Each(concurrency, workloads, func(_ int, w *candidate) error {
		if w.outcome.Action == result.Skipped {
			return nil
		}
		if err := w.stamp(ctx, watcher.Cluster, opts.Selector, stamp); err != nil {
			return err
		}
		watcher.Progress.Acted(w.outcome.Ref, w.outcome.Action)
		return nil
	})
	if opts.Verify {
		watcher.Progress.Phase(result.Verifying)
	}
	err = errors.Join(err, await(ctx, watcher, workloads, stamp, opts.Verify))
	return outcomes(workloads), err
}

// await sees the restarts through: the controllers' own together, and beside them each by deletion.
func await(ctx context.Context, watcher rollout.Watcher, workloads []*candidate, stamp string, verify bool) error {
	var rolling, onDelete []*candidate
	var targets []rollout.Target
	for _, w := range workloads {
		switch {
		case w.outcome.Action != result.Restarted:
		case w.isOnDelete():
			onDelete = append(onDelete, w)
		case verify:
			rolling, targets = append(rolling, w), append(targets, w.target())
		}
	}
	var rollouts sync.WaitGroup
	defer rollouts.Wait()
	rollouts.Go(func() {
		for i, health := range watcher.Await(ctx, targets) {
			rolling[i].outcome.Health = health
		}
	})
	return parallel.Each(concurrency, onDelete, func(_ int, w *candidate) error { return w.replacePods(ctx, watcher, stamp) })
}

// outcomes leaves out the workloads whose patch failed; the error speaks of those.
func outcomes(workloads []*candidate) (resources []result.Resource) {
	for _, w := range workloads {
		if w.outcome.Action != "" {
			resources = append(resources, w.outcome)
		}
	}
	return resources
}
