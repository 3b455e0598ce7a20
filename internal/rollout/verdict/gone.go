package verdict

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// Gone is the verdict on an object that no longer exists, given its last known state.
func Gone(subject Subject, view View) Verdict {
	last := subject.Object
	if finished, _ := kube.Finished(last); finished {
		return Judge(subject, view)
	}
	_, expires, _ := unstructured.NestedInt64(last.Object, "spec", "ttlSecondsAfterFinished")
	if kube.KindOf(last) != kube.Job || !expires {
		return failed("was deleted, replaced or relabelled while it was awaited")
	}
	// The Job may have completed and been deleted by its TTL before the watch began, leaving only an event.
	if len(view.Events(last.GetUID(), "Completed")) > 0 {
		return ready("completed")
	}
	verdict := waiting("has been removed")
	verdict.Faults = []Fault{{Key: "gone", Message: "was removed, and nothing shows that it completed", Limit: 3 * time.Second}}
	return verdict
}
