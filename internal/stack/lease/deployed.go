package lease

import (
	"slices"
	"time"
)

// DeployedAt is when the stack was last deployed, by the server's clock.
//
// The record has that time in whole seconds, by the deployer's clock. The Lease's last write is stamped twice:
// to the microsecond by its writer, and in whole seconds by the server. That gives the fraction and the clock's error.
func (l *Lease) DeployedAt() time.Time {
	deployed := l.Time
	if renewed := l.object.Spec.RenewTime; renewed != nil && !deployed.IsZero() {
		if l.Result != Leftovers { // or the last write was a destroy's
			deployed = clampToSecond(renewed.Time, deployed)
		}
		for _, entry := range l.object.ManagedFields {
			if entry.Manager == fieldManager && entry.Time != nil {
				deployed = deployed.Add(clampToSecond(renewed.Time, entry.Time.Time).Sub(renewed.Time))
				break
			}
		}
	}
	return slices.MaxFunc([]time.Time{deployed, l.object.CreationTimestamp.Time}, time.Time.Compare)
}

// clampToSecond returns the time nearest to t within the second that begins at start.
func clampToSecond(t, start time.Time) time.Time {
	return start.Add(min(max(t.Sub(start), 0), time.Second))
}
