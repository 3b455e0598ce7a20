package deploy

import (
	"context"
	"errors"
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

func (e *execution) applyWaves(ctx context.Context) error {
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWriting()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(writeGrace, stopWriting) })()

	for wave := range plan.AfterMain + 1 {
		if err := e.applyWave(ctx, writing, wave); err != nil {
			return err
		}
	}
	return nil
}

// applyWave writes a wave's objects side by side. Before the main wave, it then waits for those that are due.
func (e *execution) applyWave(ctx, writing context.Context, wave plan.Wave) error {
	steps := where(e.outcomes.Steps, func(s *Outcome) bool { return s.Wave == wave })
	due := where(e.outcomes.Steps, func(s *Outcome) bool { return s.AwaitedIn == wave && wave < plan.Main && s.BlocksLaterWaves() })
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
	if err := parallel.Each(e.Cluster.Concurrency, steps, func(_ int, s *Outcome) error { return e.apply(ctx, writing, applier, s) }); err != nil {
		return err
	}
	return e.await(ctx, due, nil)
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
