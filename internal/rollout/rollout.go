// Package rollout waits for objects to become healthy, and explains the ones that do not.
// The rules are in package verdict; this package feeds them, times them and gathers the evidence.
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
	// Submitted is when this run wrote it. If it is zero, limits run from the start of the wait.
	Submitted time.Time
	// Definition holds the annotations of a custom resource's live CRD.
	Definition map[string]string
	// StreamLogs passes on all the output of a Pod or a Job, from its first line to its last.
	StreamLogs bool
	// Recheck says that an earlier deploy of it did not succeed. A crash loop looks healthy between
	// crashes, so the pods of such a workload are looked at whatever its status says.
	Recheck bool
	// Reconfigured says that this run changed a ConfigMap or Secret that its pods need,
	// so their crashes before the wait do not count.
	Reconfigured bool
	// Replaced, if set, awaits one step in replacing the pods of an OnDelete workload:
	// that this many of them are new and ready.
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
	// Selector narrows the watches of the targets, and their pods, that carry its labels.
	Selector stack.Selector
	Progress result.Progress
	// PendingPrunes is what will be pruned after the wait. No Service is verified by it or by its pods.
	PendingPrunes []PendingPrune
	// LogLines is how many of a container's last lines a diagnosis holds; 25 if 0.
	LogLines int
	// NoLogs and NoEvents leave those out of diagnoses.
	NoLogs, NoEvents bool
}

// Await waits for the targets and returns their health, in order. Targets are left Waiting only if
// ctx is cancelled, or if another has failed and they have not settled within a few seconds of it.
// If ctx reaches its deadline, they time out.
func (w Watcher) Await(ctx context.Context, targets []Target) []result.Health {
	return newSupervisor(ctx, w, targets).await(ctx)
}

// Check returns the targets' health as it is now: Ready, Waiting or Failed.
func (w Watcher) Check(ctx context.Context, targets []Target) []result.Health {
	targets = slices.Clone(targets)
	for i := range targets {
		targets[i].Recheck = true
	}
	return newSupervisor(ctx, w, targets).check(ctx)
}

// Settled reports whether a target is ready as it stands, with nothing to read or wait for.
func Settled(target Target) bool {
	t := &tracked{Target: target, current: target.Object}
	return verdict.Judge(t.subject(), view{&supervisor{}, t}).IsProven()
}

// Lost says why now, which is nil if there is no such object, cannot stand for what was deployed as ours.
func Lost(ours, now *unstructured.Unstructured) (health result.Health, lost bool) {
	if now == nil || now.GetUID() != ours.GetUID() {
		return result.Health{Status: result.Failed, Message: "was deleted or replaced during the deploy"}, true
	}
	changed, superseded := verdict.Superseded(ours, now)
	return healthOf(changed), superseded
}
