package rollout

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSummarizeEvents(t *testing.T) {
	event := func(second int64, reason, message string, count int32) corev1.Event {
		return corev1.Event{LastTimestamp: metav1.Unix(second, 0), Reason: reason, Message: message, Count: count}
	}
	got := summarizeEvents([]corev1.Event{
		event(40, "Unhealthy", "probe failed", 1),
		event(1, "BackOff", "of an earlier deploy", 9),
		event(20, "Pulled", "routine", 1),
		event(21, "FailedCreate", "pod a is forbidden", 1),
		event(22, "FailedCreate", "(combined from similar events): pod b is forbidden", 4),
	}, time.Unix(10, 0))
	if diff := cmp.Diff([]string{"FailedCreate: pod b is forbidden (5 times)", "Unhealthy: probe failed"}, got); diff != "" {
		t.Error(diff)
	}
}
