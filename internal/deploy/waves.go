package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// writeGrace is how long a write that is under way may go on after an interrupt,
// so that the result can say whether it was made.
const writeGrace = 2 * time.Second

// cureLag is how long the server may take to act on a quota, an account or a role that was just written.
const cureLag = 10 * time.Second

// announce shows the plan, and above all its deletions, before anything is written.
func (p *pipeline) announce(plan *plan) {
	counts := map[result.Action]int{}
	for _, s := range plan.steps {
		counts[s.Action]++
	}
	var parts, doomed []string
	for _, each := range []struct {
		action result.Action
		words  string
	}{{result.Created, "to create"}, {result.Configured, "to configure"}, {result.Replaced, "to replace"}, {result.Unchanged, "unchanged"}} {
		if counts[each.action] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[each.action], each.words))
		}
	}
	for _, decision := range plan.decisions {
		if decision.Goes() {
			doomed = append(doomed, decision.Ref().String())
		}
	}
	if len(doomed) > 0 {
		parts = append(parts, fmt.Sprintf("%d to prune (%s)", len(doomed), strings.Join(doomed, ", ")))
	}
	p.Progress.Note("Plan: " + strings.Join(parts, ", "))
}

func (p *pipeline) applyWaves(ctx context.Context, lock *lease.Lock, plan *plan) error {
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWriting()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(writeGrace, stopWriting) })()

	for w, steps := range intoWaves(plan.steps) {
		if len(steps) == 0 {
			continue
		}
		last := wave(w) == theRest
		if last {
			p.Progress.Phase(result.Applying)
		} else {
			p.Progress.Phase(result.Predeploying)
		}
		if err := p.awaitKinds(ctx, steps); err != nil {
			return err
		}
		if err := p.awaitEarlierRuns(ctx, steps); err != nil {
			return err
		}
		if err := parallel.Each(p.Concurrency, steps, func(_ int, s *step) error { return p.commit(writing, lock, plan, s) }); err != nil {
			return err
		}
		if !last {
			if err := p.await(ctx, plan, slices.DeleteFunc(steps, func(s *step) bool { return !s.judgedInItsWave() }), nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pipeline) commit(ctx context.Context, lock *lease.Lock, plan *plan, s *step) error {
	if !s.Action.Changes() {
		return nil
	}
	if err := lock.Check(); err != nil {
		return err
	}
	s.submitted = time.Now()
	err := plan.applier.Commit(ctx, s.Change)
	// Admission goes by caches, which may not show the cure yet.
	for s.deferred && err != nil && time.Since(s.submitted) < cureLag && cluster.Sleep(ctx, cureLag/20) == nil {
		err = plan.applier.Commit(ctx, s.Change)
	}
	if err != nil {
		s.failed = true
		return err
	}
	if s.done = true; s.Action.Changes() {
		p.Progress.Acted(s.Ref(), s.Action)
	}
	return nil
}

// awaitEarlierRuns lets a Pod or Job that is about to be replaced come to its end, good or bad.
func (p *pipeline) awaitEarlierRuns(ctx context.Context, steps []*step) error {
	running := slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return s.Action != result.Replaced || !s.Runs() || !isRunning(s.Live) })
	return parallel.Each(len(running), running, func(_ int, s *step) error {
		p.Progress.Note(fmt.Sprintf("%s is still running from an earlier deploy; waiting for that run to end", s.Ref()))
		health := p.Watcher(p.Input.Selector).Await(ctx, []rollout.Target{{Resource: s.Kind.Resource(), Object: s.Live}})[0]
		if health.Status == result.TimedOut {
			return result.Expired{Problem: s.Source.Problem("its run from an earlier deploy has not ended: "+health.Message, p.howToEnd(s))}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return p.checkRunEnded(ctx, s, health)
	})
}

// checkRunEnded looks for itself, since a verdict can come while the run is still at work.
func (p *pipeline) checkRunEnded(ctx context.Context, s *step, health result.Health) error {
	working := false
	live, err := p.Cluster.Find(ctx, s.Kind, s.Name)
	if err == nil && live != nil && isRunning(live) {
		working, err = p.Watcher(p.Input.Selector).Working(ctx, live)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return s.Source.Problem(fmt.Sprintf("its run from an earlier deploy may not have ended, so it is not replaced: %v", err), p.howToEnd(s))
	case working:
		return s.Source.Problem(fmt.Sprintf("its run from an earlier deploy has not ended, so it is not replaced: "+
			"a container is still running, and the wait is over (%s)", health.Message), p.howToEnd(s))
	}
	return nil
}

func (p *pipeline) howToEnd(s *step) string {
	return fmt.Sprintf("deploy again when it has, or stop it with: kubectl delete %s %s -n %s", strings.ToLower(s.Kind.Kind), s.Name, p.Cluster.Namespace)
}

func isRunning(live *unstructured.Unstructured) bool {
	if finished, _ := verdict.Finished(live); finished || live.GetDeletionTimestamp() != nil {
		return false
	}
	// A Pod that no node has taken has done nothing yet, and might never.
	node, _, _ := unstructured.NestedString(live.Object, "spec", "nodeName")
	return workload.KindOf(live) != workload.Pod || node != ""
}
