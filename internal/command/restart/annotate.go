package restart

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
	"github.com/kdeploy/kdeploy/internal/stack"
)

const (
	// fieldManager differs from a deploy's, which therefore neither owns the annotation nor removes it.
	fieldManager = "kdeploy-restart"

	restartPatch = `{"metadata":{"resourceVersion":%q},"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`
)

// workload is one object to restart, and its outcome.
type workload struct {
	kind      cluster.Kind
	live      *unstructured.Unstructured
	submitted time.Time
	outcome   result.Resource
}

func (w *workload) target() rollout.Target {
	return rollout.Target{Resource: w.kind.Resource(), Object: w.live, Submitted: w.submitted}
}

// annotate changes the pod template of the very version that was found fit to restart.
func (w *workload) annotate(ctx context.Context, client *cluster.Client, selector stack.Selector, restartedAt string) error {
	fail := func(cause, remedy string) error {
		return problem.Problem{Object: w.outcome.String(), Cause: "was not restarted: " + cause, Remedy: remedy}
	}
	gone := fail("it was deleted or replaced meanwhile", "run the restart again")
	// After a conflict the annotation is already there if a retry collided with its own first try.
	annotated := func() bool {
		return kube.StringAt(w.live.Object, "spec", "template", "metadata", "annotations", kube.RestartedAtKey) == restartedAt
	}
	take := func(live *unstructured.Unstructured, err error) error {
		switch {
		case apierrors.IsNotFound(err), err == nil && (live == nil || live.GetUID() != w.live.GetUID()):
			return gone
		case err != nil:
			return fmt.Errorf("%s was not restarted: %w", w.outcome.Ref, client.Explain(err))
		}
		w.live = live
		return nil
	}
	err := cluster.RetryOnConflict(apierrors.IsConflict, func() error {
		if annotated() {
			return nil
		}
		return take(client.Send(ctx, w.kind, cluster.Write{
			Verb: "PATCH", Name: w.live.GetName(), PatchType: types.MergePatchType, Manager: fieldManager,
			Body: fmt.Appendf(nil, restartPatch, w.live.GetResourceVersion(), kube.RestartedAtKey, restartedAt),
		}))
	}, func() error {
		if err := take(client.Find(ctx, w.kind, w.live.GetName())); err != nil || annotated() {
			return err
		}
		if reason, remedy := whyNotRestart(w.live, selector); reason != "" {
			return fail(reason, remedy)
		}
		return nil
	})
	switch {
	case apierrors.IsConflict(err):
		return fail("it keeps changing", "run the restart again when it has settled")
	case err != nil:
		return err
	case !annotated():
		return fail("the server did not keep the annotation "+kube.RestartedAtKey, "check the cluster's admission rules")
	}
	w.outcome.Action, w.submitted = result.Restarted, time.Now()
	return nil
}
