package prune

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/result"
)

// Hooks are called before and after each deletion.
type Hooks struct {
	MayWrite func() error
	Progress result.Progress
}

// Delete carries decisions out, tier by tier, and returns what became of each. It does not wait for finalizers.
func (p *Pruner) Delete(ctx context.Context, decisions []Decision, hooks Hooks) ([]Decision, error) {
	decisions = slices.Clone(decisions)
	err := p.inTiers(ctx, &decisions, func(_ tier, scope *Scope, going []*Decision) error { return p.deleteAll(ctx, scope, going, hooks) })
	return decisions, err
}

func (p *Pruner) deleteAll(ctx context.Context, scope *Scope, decisions []*Decision, hooks Hooks) error {
	return parallel.Each(p.client.Concurrency, decisions, func(_ int, decision *Decision) error {
		err := p.delete(ctx, scope, decision, hooks.MayWrite)
		decision.ignored = false // it was planned, so it is reported even if someone else deleted it first
		switch {
		case err != nil:
			decision.Keep = "deleting it failed or was cut short"
		case decision.Goes():
			decision.deleted = true
			hooks.Progress.Acted(decision.Ref(), result.Pruned)
		}
		return err
	})
}

func (p *Pruner) delete(ctx context.Context, scope *Scope, decision *Decision, mayWrite func() error) error {
	var deleteErr error
	err := cluster.RetryOnConflict(apierrors.IsConflict, func() error {
		if !decision.Goes() {
			return nil
		}
		if err := mayWrite(); err != nil {
			return err
		}
		deleteErr = p.client.Delete(ctx, decision.Kind, decision.Object.Object)
		return deleteErr
	}, func() (err error) {
		deleteErr = nil
		*decision, err = p.reread(ctx, scope, decision.Object)
		return err
	})
	if deleteErr == nil || ctx.Err() != nil {
		return err
	}
	why := problem.From(p.client.Explain(err))[0]
	remedy := cmp.Or(why.Remedy, "run the command again")
	if apierrors.IsForbidden(err) {
		remedy = "grant this user permission to delete it, or delete it by hand"
	}
	return problem.Problem{Object: decision.Ref().String(), Cause: "cannot delete it: " + why.Cause, Remedy: remedy}
}

// DeleteToReplace deletes an object that WhyNotReplace has passed, and waits until its name is free. It fails with
// a conflict if the object has changed since it was read. If ctx ends first, it returns the finalizers that hold it.
func (p *Pruner) DeleteToReplace(ctx context.Context, object cluster.Object, progress result.Progress) (finalizers []string, err error) {
	if object.GetDeletionTimestamp() == nil {
		if err := p.client.Delete(ctx, object.Kind, object.Object); err != nil {
			return nil, err
		}
	}
	remaining, err := awaitGone(ctx, p.client, progress, object.Kind, "metadata.name="+object.GetName(), []cluster.Object{object})
	if len(remaining) > 0 {
		finalizers = remaining[0].GetFinalizers()
	}
	return finalizers, err
}

// DeletePod deletes a workload's pod, so that its controller replaces it. The rules do not apply, since the
// workload stays. A pod that has been replaced already is left alone.
func DeletePod(ctx context.Context, client *cluster.Client, pod *corev1.Pod) error {
	err := client.Core.Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
