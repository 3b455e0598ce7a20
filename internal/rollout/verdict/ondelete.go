package verdict

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/kube"
)

func leftToDeletion(updated, desired int32) Verdict {
	return unverified("its OnDelete strategy replaces no pod by itself, so none is awaited (%d of %d updated)", updated, desired)
}

// replacement judges one step of replacing an OnDelete workload's pods by hand. It is ready when
// the next pod may go: enough are new, all of those are ready, and none is still on its way out.
func replacement(owner types.UID, replaced, desired int32, updated func() []*corev1.Pod, view View) Verdict {
	needed := min(replaced, desired)
	all, pods := view.Pods(owner), updated()
	back := tally(pods, kube.IsReady)
	leaving := tally(all, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	if back >= needed && back == tally(pods, kube.IsActive) && leaving == 0 {
		return ready("%d of %d pods replaced and ready", back, desired)
	}
	verdict := waiting("%d of %d pods replaced and ready", back, desired)
	if tally(pods, kube.IsActive) < needed && leaving == 0 {
		if fault, found := refusalFault(owner, all, view); found {
			verdict.Faults = append(verdict.Faults, fault)
		}
	}
	return verdict.examine(pods, scrutiny{}, view)
}
