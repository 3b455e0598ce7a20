package verdict

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// LastSeen is when an event last occurred, whichever API it was recorded through.
func LastSeen(event *corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	case !event.EventTime.IsZero():
		return event.EventTime.Time
	}
	return event.CreationTimestamp.Time
}

// EventMessage is an event's message without the prefix that marks aggregated events.
func EventMessage(event *corev1.Event) string {
	return strings.TrimSpace(strings.TrimPrefix(event.Message, "(combined from similar events): "))
}

// faultFromEvents makes a fault of the newest event that matches. An event remains after its cause is fixed,
// so the fault is fatal only if the event happens again after RetryGrace.
func faultFromEvents(events []*corev1.Event, matches func(message string) bool) (Fault, bool) {
	events = slices.DeleteFunc(slices.Clone(events), func(event *corev1.Event) bool { return !matches(event.Message) })
	if len(events) == 0 {
		return Fault{}, false
	}
	newest := slices.MaxFunc(events, func(a, b *corev1.Event) int { return LastSeen(a).Compare(LastSeen(b)) })
	seen := LastSeen(newest)
	return Fault{
		Message:    oneLine(EventMessage(newest)),
		Began:      seen,
		Attempt:    seen.UTC().String(),
		RetryGrace: oneRetry,
	}, true
}
