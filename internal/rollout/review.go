package rollout

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
)

const (
	// refusedLimit allows for an API server that has restarted, which refuses everyone for a moment.
	refusedLimit = 10 * time.Second
	soonestAlarm = 10 * time.Millisecond
)

// review judges a target afresh and acts on the outcome.
func (s *supervisor) review(t *tracked, now time.Time) {
	if t.final {
		return
	}
	latest := s.judge(t)
	if t.health.Status == result.Ready && t.announced {
		// While others are awaited, a ready target can still fail or crash. It may scale in peace.
		if latest.Status != result.Failed && !latest.Crashed {
			return
		}
		s.open++
		t.timer = verdict.NewTimer(now, t.subject())
	}
	t.verdict = latest
	// A probation must not run out before the pods have been seen.
	unseen := latest.Hold.For > 0 && t.isLoading()
	fresh := s.takePulse(t, &latest.Hold) && !unseen && !t.isOutOfTouch()
	timed, next := t.timer.Weigh(latest, now, fresh)
	if latest.Crashed && timed.Status == result.Waiting {
		s.doctor.salvage(t)
	}
	switch {
	case timed.Status == result.TimedOut:
		s.conclude(t, t.expired(timed.Message))
	case timed.Status == result.Waiting || (timed.Status == result.Failed && t.lacksWitness(timed)):
		timed.Status = result.Waiting
		s.announce(t, healthOf(timed))
		t.stopAlarm()
		t.alarm = time.AfterFunc(max(next.Sub(now), soonestAlarm), func() { s.post(func() { s.stale[t] = true }) })
	default:
		s.conclude(t, timed)
	}
}

// judge gives the verdict on the newest known state of a target.
func (s *supervisor) judge(t *tracked) verdict.Verdict {
	around := view{s, t}
	if !t.announced {
		if first := verdict.Judge(t.subject(), around); first.Status == result.Failed || first.IsProven() {
			return first
		}
	}
	t.awaited = true
	own := around.self()
	object, exists := own.Get(t.Object.GetUID())
	if last, known := object.(*unstructured.Unstructured); known {
		t.current = last
	}
	if !exists && own.Listed {
		return verdict.Gone(t.subject(), around)
	}
	if changed, superseded := verdict.Superseded(t.Object, t.current); superseded {
		return changed
	}
	judged := verdict.Judge(t.subject(), around)
	if judged.Status == result.Waiting && apierrors.IsForbidden(own.Err) {
		judged.Faults = append(judged.Faults, verdict.Fault{
			Key:     "unreadable",
			Message: "cannot be verified without permission to list and watch " + t.Resource.GroupResource().String(),
			Limit:   refusedLimit,
		})
	}
	return judged
}

// conclude records that a target is ready, has failed or has timed out.
func (s *supervisor) conclude(t *tracked, last verdict.Verdict) {
	finished, _ := kube.Finished(t.current)
	t.verdict, t.final = last, last.Status != result.Ready || finished || !t.awaited
	t.stopAlarm()
	s.open--
	s.anyFailed = s.anyFailed || last.Status == result.Failed
	if t.StreamLogs && s.open == 0 && s.lastTask == nil {
		s.lastTask, t.health = t, healthOf(last)
	} else {
		s.announce(t, healthOf(last))
	}
	if last.Status != result.Ready {
		s.doctor.examine(t)
	}
}

func (s *supervisor) announce(t *tracked, health result.Health) {
	changed := health.Status != t.health.Status || health.Message != t.health.Message
	if changed || (!t.announced && health.Status != result.Ready) {
		s.Progress.Judged(t.Ref(), health)
	}
	t.health, t.announced = health, true
}

func healthOf(v verdict.Verdict) result.Health {
	return result.Health{Status: v.Status, Message: v.Summary(), Notes: v.Notes, ExitCode: v.ExitCode}
}
