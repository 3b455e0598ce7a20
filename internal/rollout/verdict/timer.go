package verdict

import (
	"time"

	"github.com/kdeploy/kdeploy/internal/duration"
	"github.com/kdeploy/kdeploy/internal/result"
)

const (
	// paceMargin lets a Deployment's controller be the one to say that its deadline has passed.
	paceMargin = 5 * time.Second
	// firstLook is the least time that a subject gets, so that it never times out unseen
	// because the writes after its own took longer than its limit.
	firstLook = 2 * time.Second
)

// Timer adds the passing of time to one subject's verdicts, by the runner's clock alone.
type Timer struct {
	start    time.Time
	limit    time.Duration
	explicit bool

	firstSeen time.Time
	faults    map[string]sighting
	hold      sighting
	progress  sighting
}

// sighting is when something was first seen, and what was last seen of it.
type sighting struct {
	since time.Time
	mark  string
}

// NewTimer starts the clock on a subject.
func NewTimer(start time.Time, subject Subject) *Timer {
	limit, explicit := Limit(subject)
	return &Timer{start: start, limit: limit, explicit: explicit}
}

// Weigh returns what v amounts to at this moment and, if that is waiting, when to weigh it again.
// A timeout comes back with only its reason. Unless v is fresh, no fault or probation runs out.
func (t *Timer) Weigh(v Verdict, now time.Time, fresh bool) (weighed Verdict, next time.Time) {
	if t.firstSeen.IsZero() {
		t.firstSeen = now
	}
	next, reason := t.deadline(v.Pace, now)
	if v.Status != result.Ready {
		t.hold = sighting{}
	}
	switch {
	case v.Status == result.Failed, v.Status == result.Ready && v.Hold.For == 0:
		return v, next
	case v.Status == result.Ready:
		if t.hold.since.IsZero() || t.hold.mark != v.Hold.Mark {
			t.hold = sighting{now, v.Hold.Mark}
		}
		over := t.hold.since.Add(v.Hold.For)
		if fresh && !now.Before(over) {
			return v, next
		}
		v.Status, v.Message, t.faults = result.Waiting, v.Message+"; making sure that it stays up", nil
		// It was ready in time, so its probation may run past the limit, though not again and again.
		if next = next.Add(v.Hold.For); now.Before(over) && over.Before(next) {
			return v, over
		}
	}

	seen := make(map[string]sighting, len(v.Faults))
	for _, fault := range v.Faults {
		before, known := t.faults[fault.Key]
		if !known {
			before = sighting{now, fault.Attempt}
		}
		if seen[fault.Key] = before; !fresh {
			continue
		}
		lasted := now.Sub(before.since)
		if (fault.Limit > 0 && lasted >= fault.Limit) || (fault.Attempt != before.mark && lasted >= fault.Patience) {
			return v.Failing(fault), next
		}
		seen[fault.Key] = sighting{before.since, fault.Attempt}
		if due := before.since.Add(fault.Limit); fault.Limit > 0 && due.Before(next) {
			next = due
		}
	}
	t.faults = seen
	if !now.Before(next) {
		return Verdict{Status: result.TimedOut, Message: reason}, next
	}
	return v, next
}

// deadline is when the subject times out as things stand, and how to say so.
func (t *Timer) deadline(pace Pace, now time.Time) (at time.Time, reason string) {
	at, reason = t.start.Add(t.limit), "not ready after "+duration.Format(t.limit)
	if pace.Deadline > 0 && !t.explicit {
		reason = "no progress for " + duration.Format(pace.Deadline) + " (progressDeadlineSeconds)"
		if pace.Exceeded {
			// Sooner than this, the controller can only be speaking of an earlier rollout.
			at = t.start.Add(pace.Deadline)
		} else {
			if t.progress.mark != pace.Mark {
				t.progress = sighting{now, pace.Mark}
			}
			at = t.progress.since.Add(pace.Deadline + paceMargin)
		}
	}
	if least := t.firstSeen.Add(min(firstLook, t.limit)); at.Before(least) {
		at = least
	}
	return at, reason
}

// Longstanding finds a fault that has outlasted its allowance, going by the cluster's timestamps.
func Longstanding(faults []Fault, now time.Time) (Fault, bool) {
	for _, fault := range faults {
		if now.Sub(fault.Began) > max(fault.Limit, fault.Patience) {
			return fault, true
		}
	}
	return Fault{}, false
}
