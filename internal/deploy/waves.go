package deploy

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kdeploy/kdeploy/internal/apply"
	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/plan"
	"github.com/kdeploy/kdeploy/internal/result"
)

const (
	// writeGrace is how long a write that is under way may go on after an interrupt,
	// so that the result can say whether it was made.
	writeGrace = 2 * time.Second
	// admissionLag is how long admission plugins, which read from caches, may take to see a new quota, ServiceAccount or Role.
	admissionLag = 10 * time.Second
	// discoveryLimit is how long a new CRD's kind may take to be served.
	discoveryLimit = time.Minute
)

// applyWaves applies the waves from first to last.
func (e *execution) applyWaves(ctx context.Context, first, last plan.Wave) error {
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWriting()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(writeGrace, stopWriting) })()

	for wave := first; wave <= last; wave++ {
		groups := byOrder(where(e.outcomes.Steps, func(s *Outcome) bool { return s.Wave == wave }))
		for i, group := range groups {
			// The main wave, and the last of what follows it, are awaited with the rollout.
			due := where(group, func(s *Outcome) bool { return s.IsTask() && (i < len(groups)-1 || wave == plan.AfterRollout) })
			if wave < plan.Main && i == len(groups)-1 {
				due = where(e.outcomes.Steps, func(s *Outcome) bool {
					return s.AwaitedIn == wave && s.Health.Status != result.Ready && s.BlocksLaterWaves()
				})
			}
			if err := e.applyGroup(ctx, writing, wave, group, due); err != nil {
				return err
			}
		}
	}
	return nil
}

// byOrder splits a wave into the groups that follow each other: first what is no task, then the tasks by their order.
// There is always one group.
func byOrder(steps []*Outcome) (groups [][]*Outcome) {
	members := map[int][]*Outcome{}
	for _, s := range steps {
		order := s.Order
		if !s.IsTask() || s.Wave == plan.Main {
			order = math.MinInt
		}
		members[order] = append(members[order], s)
	}
	for _, order := range slices.Sorted(maps.Keys(members)) {
		groups = append(groups, members[order])
	}
	if len(groups) == 0 {
		return [][]*Outcome{nil}
	}
	return groups
}

// applyGroup writes steps side by side, and then waits for those that are due.
func (e *execution) applyGroup(ctx, writing context.Context, wave plan.Wave, steps, due []*Outcome) error {
	switch {
	case len(steps)+len(due) == 0:
		return nil
	case wave < plan.Main:
		e.Progress.Phase(result.Predeploying)
	default:
		e.Progress.Phase(result.Applying)
	}
	if err := e.awaitKinds(ctx, steps); err != nil {
		return err
	}
	if err := e.awaitEarlierRuns(ctx, e.newApplier(), steps); err != nil {
		return err
	}
	applier := e.newApplier()
	if err := e.followConfig(ctx, applier, steps); err != nil {
		return err
	}
	if err := parallel.Each(e.Cluster.Concurrency, steps, func(_ int, s *Outcome) error { return e.apply(ctx, writing, applier, s) }); err != nil {
		return err
	}
	e.learnAddresses(steps)
	return e.await(ctx, due, nil, nil)
}

// newApplier has a Pruner of its own, which therefore sees the cluster as it is now.
func (e *execution) newApplier() *apply.Applier {
	return &apply.Applier{Planner: e.plan.Planner, Cluster: e.Cluster, Progress: e.Progress, Pruner: e.newPruner()}
}

// apply waits under ctx, and writes under writing.
func (e *execution) apply(ctx, writing context.Context, applier *apply.Applier, s *Outcome) (err error) {
	if !s.Action.Changes() {
		return nil
	}
	if err := e.MayWrite(); err != nil {
		return err
	}
	if err := e.fillAliases(ctx, applier, s); err != nil {
		s.failed = true
		return err
	}
	s.submitted = time.Now()
	s.Change, err = applier.Apply(writing, s.Change)
	// An earlier run may have started since the plan was made.
	for errors.Is(err, apply.ErrStillRunning) {
		if err = e.awaitEarlierRun(ctx, applier, s); err == nil {
			s.submitted, applier = time.Now(), e.newApplier()
			s.Change, err = applier.Apply(writing, s.Change)
		}
	}
	for s.Deferred && err != nil && time.Since(s.submitted) < admissionLag && cluster.Sleep(writing, admissionLag/20) == nil {
		s.Change, err = applier.Apply(writing, s.Change)
	}
	e.Progress.Warn(s.Warnings...) // without a preflight they are new
	if s.applied, s.failed = err == nil, err != nil; s.applied && s.Action.Changes() {
		e.Progress.Acted(s.Ref(), s.Action)
	}
	return err
}

// awaitKinds discovers again until the kinds that this deploy has just defined are served.
func (e *execution) awaitKinds(ctx context.Context, steps []*Outcome) error {
	missing := where(steps, func(s *Outcome) bool { return s.NewKind })
	for start := time.Now(); len(missing) > 0; {
		catalog, err := e.Cluster.Discover(ctx)
		if err != nil {
			return err
		}
		missing = slices.DeleteFunc(missing, func(s *Outcome) bool {
			_, served := catalog.Lookup(s.Kind.GroupVersionKind)
			return served
		})
		switch {
		case len(missing) == 0:
		case time.Since(start) > discoveryLimit:
			return result.Expired{Problem: plan.UnknownKind(missing[0].Source, catalog)}
		case cluster.Sleep(ctx, 100*time.Millisecond) != nil:
			return ctx.Err()
		}
	}
	return nil
}
