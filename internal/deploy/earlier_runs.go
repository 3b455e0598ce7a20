package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
)

// awaitEarlierRuns lets a Pod or Job that is about to be replaced come to its end, good or bad.
func (e *execution) awaitEarlierRuns(ctx context.Context, steps []*Outcome) error {
	running := slices.DeleteFunc(slices.Clone(steps), func(s *Outcome) bool { return s.Action != result.Replaced || !s.IsPodOrJob() || !isRunning(s.Live) })
	return parallel.Each(len(running), running, func(_ int, s *Outcome) error {
		e.Progress.Note(fmt.Sprintf("%s is still running from an earlier deploy; waiting for that run to end", s.Ref()))
		health := e.Watcher.Await(ctx, []rollout.Target{{Resource: s.Kind.Resource(), Object: s.Live}})[0]
		if health.Status == result.TimedOut {
			return result.Expired{Problem: s.Source.Problem("its run from an earlier deploy has not ended: "+health.Message, e.howToEnd(s))}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return e.checkRunEnded(ctx, s, health)
	})
}

// checkRunEnded reads the pods, since a verdict can come while a container is still running.
func (e *execution) checkRunEnded(ctx context.Context, s *Outcome, health result.Health) error {
	working := false
	live, err := e.Cluster.Find(ctx, s.Kind, s.Name)
	if err == nil && live != nil && isRunning(live) {
		working, err = e.Watcher.Working(ctx, live)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return s.Source.Problem(fmt.Sprintf("its run from an earlier deploy may not have ended, so it is not replaced: %v", err), e.howToEnd(s))
	case working:
		return s.Source.Problem(fmt.Sprintf("its run from an earlier deploy has not ended, so it is not replaced: "+
			"a container is still running, and the wait is over (%s)", health.Message), e.howToEnd(s))
	}
	return nil
}

func (e *execution) howToEnd(s *Outcome) string {
	return fmt.Sprintf("deploy again when it has, or stop it with: kubectl delete %s %s -n %s", strings.ToLower(s.Kind.Kind), s.Name, e.Cluster.Namespace)
}

func isRunning(live *unstructured.Unstructured) bool {
	if finished, _ := kube.Finished(live); finished || live.GetDeletionTimestamp() != nil {
		return false
	}
	// A Pod that no node has taken has done nothing yet, and might never.
	node, _, _ := unstructured.NestedString(live.Object, "spec", "nodeName")
	return kube.KindOf(live) != kube.Pod || node != ""
}
