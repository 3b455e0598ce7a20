package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
)

// maxEvents is how many distinct events of one object a diagnosis shows.
const maxEvents = 6

// events describes the objects' events since a time on the cluster's clock. isMasked says whether the Secrets are masked
// that an event of the pod among them may quote.
func (w Watcher) events(ctx context.Context, namespace string, objects []verdict.Reference, since time.Time, isMasked func(*corev1.Event) bool) (lines, notes []string) {
	for _, object := range objects {
		list, err := w.Cluster.Core.Events(cmp.Or(namespace, metav1.NamespaceDefault)).
			List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(object.UID)})
		if apierrors.IsForbidden(err) {
			return lines, []string{"this user may not list events"}
		}
		if err != nil {
			return lines, []string{fmt.Sprintf("events could not be read: %v", err)}
		}
		// The pod belongs to the revision being deployed, so all of its events are relevant.
		from := since.Add(-5 * time.Second)
		if object.Kind == "Pod" {
			from = time.Time{}
			for i := range list.Items {
				if event := &list.Items[i]; !isMasked(event) {
					withholdPodOutput(event)
				}
			}
		}
		for _, line := range summarizeEvents(list.Items, from) {
			lines = append(lines, object.Kind+"/"+object.Name+": "+line)
		}
	}
	return lines, nil
}

// summarizeEvents formats the newest events that are not routine, oldest first. Repeats become one line with a
// count.
func summarizeEvents(events []corev1.Event, since time.Time) []string {
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return kube.LastSeen(&b).Compare(kube.LastSeen(&a)) })
	var keys []string
	lines, counts := map[string]string{}, map[string]int32{}
	for _, event := range events {
		if isRoutine(event.Reason) || kube.LastSeen(&event).Before(since) {
			continue
		}
		line := event.Reason + ": " + kube.EventMessage(&event)
		key := line
		if event.Reason == "FailedCreate" { // Each message names a different pod, so group by reason.
			key = event.Reason
		}
		if _, seen := lines[key]; !seen {
			keys, lines[key] = append(keys, key), line
		}
		if event.Series != nil {
			event.Count = event.Series.Count
		}
		counts[key] += max(1, event.Count)
	}
	var summary []string
	for _, key := range slices.Backward(keys[:min(len(keys), maxEvents)]) {
		if counts[key] > 1 {
			lines[key] += fmt.Sprintf(" (%d times)", counts[key])
		}
		summary = append(summary, lines[key])
	}
	return summary
}

func isRoutine(reason string) bool {
	switch reason {
	case "Scheduled", "Pulling", "Pulled", "Created", "Started", "SuccessfulCreate", "SuccessfulDelete", "ScalingReplicaSet":
		return true
	}
	return false
}
