// Package restart replaces the pods of workloads without changing what they run.
package restart

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/command"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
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

// Run restarts workloads, holding the lock of the selector's stack if it has one.
// It writes nothing unless every named workload exists and can be restarted.
func Run(ctx context.Context, env command.Env, opts Options, res *result.Result) (err error) {
	if res.NamespaceLabels, err = env.Cluster.CheckNamespace(ctx, cluster.Active); err != nil {
		return err
	}
	locked := false
	if len(opts.Selector) > 0 {
		lock, err := env.Locker.AcquireExisting(ctx, lease.ID{Selector: opts.Selector.String()})
		if err != nil {
			return err
		}
		defer func() { result.WarnIf(env.Progress, lock.Release(lock.Record())) }()
		ctx, locked = lock.Context(), lock.HasLease()
	}
	env.Watcher.DeletePod = func(ctx context.Context, pod *corev1.Pod) error {
		if !locked {
			return rollout.ErrNotLocked
		}
		return prune.DeletePod(ctx, env.Cluster, pod)
	}
	res.Resources, err = restart(ctx, env.Watcher, opts)
	res.Refused = err != nil && len(res.Resources) == 0
	if err == nil && res.Has(result.Waiting) {
		return context.Cause(ctx)
	}
	return result.WithCause(ctx, err)
}

func restart(ctx context.Context, watcher rollout.Watcher, opts Options) ([]result.Resource, error) {
	workloads, err := choose(ctx, watcher.Cluster, opts)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(workloads, func(w *workload) bool { return w.outcome.Action != result.Skipped }) {
		return outcomes(workloads), problem.Problem{
			Cause:  "every workload that matches was skipped, so nothing was restarted",
			Remedy: "see the reason beside each",
		}
	}

	if err := checkMayDeletePods(ctx, watcher.Cluster, workloads); err != nil {
		return nil, err
	}
	watcher.Progress.Phase(result.Applying)
	// With nanoseconds, two restarts in one second still differ.
	restartedAt := time.Now().UTC().Format(time.RFC3339Nano)
	err = parallel.Each(concurrency, workloads, func(_ int, w *workload) error {
		if w.outcome.Action == result.Skipped {
			return nil
		}
		if err := w.annotate(ctx, watcher.Cluster, opts.Selector, restartedAt); err != nil {
			return err
		}
		watcher.Progress.Acted(w.outcome.Ref, w.outcome.Action)
		return nil
	})
	if opts.Verify {
		watcher.Progress.Phase(result.Verifying)
	}
	err = errors.Join(err, await(ctx, watcher, workloads, restartedAt, opts.Verify))
	return outcomes(workloads), err
}

// await waits for the rolling updates, and meanwhile replaces the pods of OnDelete workloads.
func await(ctx context.Context, watcher rollout.Watcher, workloads []*workload, restartedAt string, verify bool) error {
	var rolling, onDelete []*workload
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
	rollouts.Go(func() {
		for i, health := range watcher.Await(ctx, targets) {
			rolling[i].outcome.Health = health
		}
	})
	err := parallel.Each(concurrency, onDelete, func(_ int, w *workload) error { return w.replacePods(ctx, watcher, restartedAt) })
	rollouts.Wait()
	if verify && len(onDelete) > 0 && len(onDelete)+len(rolling) > 1 {
		awaitTogether(ctx, watcher, slices.Concat(rolling, onDelete))
	}
	return err
}

// awaitTogether judges the ready workloads once more, since their separate waits ended at different times.
func awaitTogether(ctx context.Context, watcher rollout.Watcher, workloads []*workload) {
	workloads = slices.DeleteFunc(workloads, func(w *workload) bool { return w.outcome.Status != result.Ready || ctx.Err() != nil })
	targets := make([]rollout.Target, len(workloads))
	for i, w := range workloads {
		targets[i] = rollout.Target{Resource: w.kind.Resource(), Object: w.live, Outdated: true}
		if w.isOnDelete() {
			targets[i].Replaced = new(int32(math.MaxInt32))
		}
	}
	for i, health := range watcher.Await(ctx, targets) {
		workloads[i].outcome.Health = health
	}
}

// outcomes leaves out the workloads whose patch failed; the error names those.
func outcomes(workloads []*workload) (resources []result.Resource) {
	for _, w := range workloads {
		if w.outcome.Action != "" {
			resources = append(resources, w.outcome)
		}
	}
	return resources
}
