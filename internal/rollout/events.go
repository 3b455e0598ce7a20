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

	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
)

// mostEvents is how many distinct events of one object a diagnosis shows.
const mostEvents = 6

// events describes what has happened to the subjects since a time on the cluster's clock.
func (w Watcher) events(ctx context.Context, namespace string, subjects []verdict.Reference, since time.Time) (lines, notes []string) {
	for _, subject := range subjects {
		list, err := w.Cluster.Core.Events(cmp.Or(namespace, metav1.NamespaceDefault)).
			List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(subject.UID)})
		if apierrors.IsForbidden(err) {
			return lines, []string{"this account may not list events"}
		}
		if err != nil {
			return lines, []string{fmt.Sprintf("events could not be read: %v", err)}
		}
		// A pod is of this revision, so all of its history is relevant.
		from := since.Add(-5 * time.Second)
		if subject.Kind == "Pod" {
			from = time.Time{}
		}
		for _, line := range digest(list.Items, from) {
			lines = append(lines, subject.Kind+"/"+subject.Name+": "+line)
		}
	}
	return lines, nil
}

// digest words the newest events that are not routine, oldest first, each once with its count.
func digest(events []corev1.Event, since time.Time) []string {
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return verdict.LastSeen(&b).Compare(verdict.LastSeen(&a)) })
	var keys []string
	lines, counts := map[string]string{}, map[string]int32{}
	for _, event := range events {
		if isRoutine(event.Reason) || verdict.LastSeen(&event).Before(since) {
			continue
		}
		line := event.Reason + ": " + verdict.EventMessage(&event)
		key := line
		if event.Reason == "FailedCreate" { // Each names another pod that never came to be.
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
	var digested []string
	for _, key := range slices.Backward(keys[:min(len(keys), mostEvents)]) {
		if counts[key] > 1 {
			lines[key] += fmt.Sprintf(" (%d times)", counts[key])
		}
		digested = append(digested, lines[key])
	}
	return digested
}

func isRoutine(reason string) bool {
	switch reason {
	case "Scheduled", "Pulling", "Pulled", "Created", "Started", "SuccessfulCreate", "SuccessfulDelete", "ScalingReplicaSet":
		return true
	}
	return false
}
