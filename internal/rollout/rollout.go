// Package rollout waits for objects to become healthy, and explains the ones that do not. The rules for each
// kind are in package verdict. This package watches the objects that the rules read, keeps the time, and
// fetches events and logs when a target is not ready.
package rollout

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// Target is an object to judge.
type Target struct {
	Resource schema.GroupVersionResource
	// Object is the object as the server last returned it.
	Object *unstructured.Unstructured
	// Submitted is when this run wrote the object. If it is zero, time limits count from the start of the wait.
	Submitted time.Time
	// CRDAnnotations holds the annotations of a custom resource's live CRD.
	CRDAnnotations map[string]string
	// StreamLogs reports all the output of a Pod or a Job while it is awaited.
	StreamLogs bool
	// Recheck says that an earlier deploy of the object did not succeed. A crash-looping workload looks healthy
	// between crashes, so its pods are checked even if its status says ready.
	Recheck bool
	// Reconfigured says that this run changed a ConfigMap or Secret that the pods need. That may have fixed them,
	// so their crashes before the wait do not count.
	Reconfigured bool
	// Replaced is for an OnDelete workload whose pods are being deleted one at a time. If it is set, the target is
	// ready once this many pods are new and ready.
	Replaced *int32
}

// Ref names the target.
func (t Target) Ref() result.Ref {
	return result.Ref{APIVersion: t.Object.GetAPIVersion(), Kind: t.Object.GetKind(), Name: t.Object.GetName()}
}

// PendingPrune is an object that is about to be deleted.
type PendingPrune = verdict.PendingPrune

// Watcher judges objects in one cluster.
type Watcher struct {
	Cluster *cluster.Client
	// Selector narrows the watches on the targets and pods that carry its labels.
	Selector stack.Selector
	Progress result.Progress
	// PendingPrunes lists what will be pruned after the wait. These objects and their pods do not count as
	// backends of a Service.
	PendingPrunes []PendingPrune
	// LogLines is how many of a container's last lines a diagnosis holds; 25 if 0.
	LogLines int
	// NoLogs and NoEvents leave those out of diagnoses.
	NoLogs, NoEvents bool
}

// Await waits for the targets and returns their health, in order. A target is left Waiting only if ctx is
// cancelled, or if it is still not ready a few seconds after another has failed. If ctx reaches its deadline,
// the targets that are waiting time out.
func (w Watcher) Await(ctx context.Context, targets []Target) []result.Health {
	return newTracker(ctx, w, targets).await(ctx)
}

// Check returns the targets' health as it is now: Ready, Waiting or Failed.
func (w Watcher) Check(ctx context.Context, targets []Target) []result.Health {
	targets = slices.Clone(targets)
	for i := range targets {
		targets[i].Recheck = true
	}
	return newTracker(ctx, w, targets).check(ctx)
}

// Settled reports whether the target's object alone shows that it is ready, with no request or wait.
func Settled(target Target) bool {
	t := &trackedTarget{Target: target, current: target.Object}
	return verdict.Judge(t.subject(), view{&tracker{}, t}).IsStable()
}

// Lost reports whether the object that was deployed (ours) has since been deleted, replaced or changed by
// someone else, and if so the health to report. now is the live object, or nil if there is none.
func Lost(ours, now *unstructured.Unstructured) (health result.Health, lost bool) {
	if now == nil || now.GetUID() != ours.GetUID() {
		return result.Health{Status: result.Failed, Message: "was deleted or replaced during the deploy"}, true
	}
	changed, superseded := verdict.Superseded(ours, now)
	return healthOf(changed), superseded
}
