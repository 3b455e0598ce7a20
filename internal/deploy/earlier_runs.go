package deploy

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/apply"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
)

// awaitEarlierRuns lets each Pod or Job that is about to be replaced come to its end, good or bad.
func (e *execution) awaitEarlierRuns(ctx context.Context, applier *apply.Applier, steps []*Outcome) error {
	running := where(steps, func(s *Outcome) bool { return s.Action == result.Replaced && s.IsPodOrJob() && kube.IsRunning(s.Live) })
	return parallel.Each(len(running), running, func(_ int, s *Outcome) error { return e.awaitEarlierRun(ctx, applier, s) })
}

func (e *execution) awaitEarlierRun(ctx context.Context, applier *apply.Applier, s *Outcome) error {
	e.Progress.Note(fmt.Sprintf("%s is still running from an earlier deploy; waiting for that run to end", s.Ref()))
	health := e.Watcher.Await(ctx, []rollout.Target{{Resource: s.Kind.Resource(), Object: s.Live}})[0]
	if health.Status == result.TimedOut {
		return result.Expired{Problem: s.Source.Problem("its run from an earlier deploy has not ended: "+health.Message, e.howToEnd(s))}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	live, err := e.checkRunEnded(ctx, s, health)
	if err == nil {
		s.Change, err = applier.AfterRun(ctx, s.Change, live)
	}
	return err
}

// checkRunEnded reads the pods, since a verdict can come while a container is still running.
func (e *execution) checkRunEnded(ctx context.Context, s *Outcome, health result.Health) (*unstructured.Unstructured, error) {
	working := false
	live, err := e.Cluster.Find(ctx, s.Kind, s.Name)
	if err == nil && live != nil && kube.IsRunning(live) {
		working, err = e.Watcher.Working(ctx, live)
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, s.Source.Problem(fmt.Sprintf("its run from an earlier deploy may not have ended, so it is not replaced: %v", err), e.howToEnd(s))
	case working:
		return nil, s.Source.Problem(fmt.Sprintf("its run from an earlier deploy has not ended, so it is not replaced: "+
			"a container is still running, and the wait is over (%s)", health.Message), e.howToEnd(s))
	}
	return live, nil
}

func (e *execution) howToEnd(s *Outcome) string {
	return fmt.Sprintf("deploy again when it has, or stop it with: kubectl delete %s %s -n %s", strings.ToLower(s.Kind.Kind), s.Name, e.Cluster.Namespace)
}
