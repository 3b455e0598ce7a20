package restart

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
	"github.com/kdeploy/kdeploy/internal/stack"
)

const (
	// stampKey is the pod annotation that `kubectl rollout restart` sets too.
	stampKey = "kubectl.kubernetes.io/restartedAt"
	// fieldManager differs from a deploy's, which therefore neither owns the stamp nor removes it.
	fieldManager = "kdeploy-restart"
	// mostTries allows for a controller that is busy writing the workload's status.
	mostTries = 10

	stampPatch = `{"metadata":{"resourceVersion":%q},"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`
)

// candidate is a workload that was chosen, and what became of it.
type candidate struct {
	kind      cluster.Kind
	live      *unstructured.Unstructured
	submitted time.Time
	outcome   result.Resource
}

func (w *candidate) target() rollout.Target {
	return rollout.Target{Resource: w.kind.Resource(), Object: w.live, Submitted: w.submitted}
}

// stamp changes the pod template of the very version that was judged fit to restart.
func (w *candidate) stamp(ctx context.Context, client *cluster.Client, selector stack.Selector, stamp string) error {
	fail := func(cause, remedy string) error {
		return problem.Problem{Object: w.outcome.String(), Cause: "was not restarted: " + cause, Remedy: remedy}
	}
	for range mostTries {
		patched, err := client.Send(ctx, w.kind, cluster.Write{
			Verb: "PATCH", Name: w.live.GetName(), PatchType: types.MergePatchType, Manager: fieldManager,
			Body: fmt.Appendf(nil, stampPatch, w.live.GetResourceVersion(), stampKey, stamp),
		})
		if apierrors.IsConflict(err) {
			patched, err = client.Find(ctx, w.kind, w.live.GetName())
		}
		switch {
		case apierrors.IsNotFound(err), err == nil && (patched == nil || patched.GetUID() != w.live.GetUID()):
			return fail("it was deleted or replaced meanwhile", "run the restart again")
		case err != nil:
			return fmt.Errorf("%s was not restarted: %w", w.outcome.Ref, client.Explain(err))
		}
		w.live = patched
		// After a conflict, the stamp is there if it was a retry that collided with its own first try.
		if found, _, _ := unstructured.NestedString(patched.Object, "spec", "template", "metadata", "annotations", stampKey); found == stamp {
			w.outcome.Action, w.submitted = result.Restarted, time.Now()
			return nil
		}
		if reason, remedy := obstacle(patched, selector); reason != "" {
			return fail(reason, remedy)
		}
	}
	return fail("it keeps changing", "run the restart again when it has settled")
}
