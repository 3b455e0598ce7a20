package rollout

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
)

// maxDeletions is how often a pod of one name is deleted. A controller can recreate it at the old revision.
const maxDeletions = 2

// ErrNotLocked is what Watcher.DeletePod returns if the caller does not hold the stack's lock.
var ErrNotLocked = errors.New("this command does not hold the stack's lock")

// blockerState follows the old pod that keeps a StatefulSet from rolling out.
type blockerState struct {
	uid       types.UID
	since     time.Time
	deleted   types.UID
	deletions map[string]int // by name
}

// unblock deletes a waiting target's blocker once it is due, and fails the target if it cannot. It returns the
// verdict, and when to evaluate again, which is by next at the latest.
func (tr *tracker) unblock(ctx context.Context, t *trackedTarget, waiting verdict.Verdict, now, next time.Time) (verdict.Verdict, time.Time) {
	pod, state := waiting.Blocker.Pod, &t.blocker
	if pod == nil || tr.DeletePod == nil || pod.UID == state.deleted || tr.anyFailed || t.hasBrokenWatch() {
		state.uid = ""
		return waiting, next
	}
	if state.uid != pod.UID {
		state.uid, state.since = pod.UID, now
	}
	if due := state.since.Add(waiting.Blocker.After); now.Before(due) {
		return waiting, now.Add(min(due.Sub(now), next.Sub(now)))
	}
	blocks := fmt.Sprintf("Pod/%s, of an earlier revision, is not ready and blocks the rollout", pod.Name)
	if state.deletions[pod.Name] == maxDeletions {
		return waiting.FailedBy(verdict.Fault{SamplePod: pod, Message: blocks + ", and comes back at that revision when it is deleted; " +
			"set spec.updateStrategy.rollingUpdate.partition to 0"}), next
	}
	switch err := tr.deleteBlocker(ctx, state, pod); {
	case err == nil:
		tr.Progress.Warn(fmt.Sprintf("%s: deleted Pod/%s, of an earlier revision, which was not ready and blocked the rollout", t.Ref(), pod.Name))
	case ctx.Err() == nil:
		return waiting.FailedBy(verdict.Fault{SamplePod: pod, Message: fmt.Sprintf("%s, but cannot be deleted: %v; run: kubectl delete pod %s -n %s",
			blocks, err, pod.Name, pod.Namespace)}), next
	}
	return waiting, next
}

func (tr *tracker) deleteBlocker(ctx context.Context, state *blockerState, pod *corev1.Pod) error {
	if state.deletions == nil {
		state.deletions = map[string]int{}
	}
	state.deleted = pod.UID
	state.deletions[pod.Name]++
	return tr.DeletePod(ctx, pod)
}
