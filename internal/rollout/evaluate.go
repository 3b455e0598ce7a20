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
	// forbiddenLimit tolerates the 403s that an API server briefly gives everyone after a restart.
	forbiddenLimit = 10 * time.Second
	minWakeupDelay = 10 * time.Millisecond
)

// evaluate judges a target again, and either finishes it or schedules its next evaluation.
func (tr *tracker) evaluate(t *trackedTarget, now time.Time) {
	if t.final {
		return
	}
	latest := tr.judge(t)
	if t.health.Status == result.Ready && t.reported {
		// While others are awaited, a ready target can still fail or crash. Scaling is ignored.
		if latest.Status != result.Failed && !latest.Crashed {
			return
		}
		tr.waiting++
		t.timer = verdict.NewTimer(now, t.subject())
	}
	t.verdict = latest
	// The stability period must not end before the pods have been listed.
	podsLoading := latest.Stability.For > 0 && t.isLoading()
	fresh := tr.probeLog(t, &latest.Stability) && !podsLoading && !t.hasBrokenWatch()
	timed, next := t.timer.Evaluate(latest, now, fresh)
	if latest.Crashed && timed.Status == result.Waiting {
		tr.diagnoser.saveFirstCrash(t)
	}
	switch {
	case timed.Status == result.TimedOut:
		tr.finish(t, t.timedOut(timed.Message))
	case timed.Status == result.Waiting || (timed.Status == result.Failed && t.isLoadingSamplePod(timed)):
		timed.Status = result.Waiting
		tr.report(t, healthOf(timed))
		t.stopWakeup()
		t.wakeup = time.AfterFunc(max(next.Sub(now), minWakeupDelay), func() { tr.post(func() { tr.dirty[t] = true }) })
	default:
		tr.finish(t, timed)
	}
}

// judge gives the verdict on the newest known state of a target.
func (tr *tracker) judge(t *trackedTarget) verdict.Verdict {
	related := view{tr, t}
	if !t.reported {
		if first := verdict.Judge(t.subject(), related); first.Status == result.Failed || first.IsStable() {
			return first
		}
	}
	t.watched = true
	own := related.ownCache()
	object, exists := own.Get(t.Object.GetUID())
	if last, known := object.(*unstructured.Unstructured); known {
		t.current = last
	}
	if !exists && own.Listed {
		return verdict.Gone(t.subject(), related)
	}
	if changed, superseded := verdict.Superseded(t.Object, t.current); superseded {
		return changed
	}
	judged := verdict.Judge(t.subject(), related)
	if judged.Status == result.Waiting && apierrors.IsForbidden(own.Err) {
		judged.Faults = append(judged.Faults, verdict.Fault{
			Key:     "unreadable",
			Message: "cannot be verified without permission to list and watch " + t.Resource.GroupResource().String(),
			Limit:   forbiddenLimit,
		})
	}
	return judged
}

// finish records that a target is ready, has failed or has timed out.
func (tr *tracker) finish(t *trackedTarget, last verdict.Verdict) {
	finished, _ := kube.Finished(t.current)
	t.verdict, t.final = last, last.Status != result.Ready || finished || !t.watched
	t.stopWakeup()
	tr.waiting--
	tr.anyFailed = tr.anyFailed || last.Status == result.Failed
	if t.StreamLogs && tr.waiting == 0 && tr.lastStreamed == nil {
		tr.lastStreamed, t.health = t, healthOf(last)
	} else {
		tr.report(t, healthOf(last))
	}
	if last.Status != result.Ready {
		tr.diagnoser.diagnose(t)
	}
}

func (tr *tracker) report(t *trackedTarget, health result.Health) {
	changed := health.Status != t.health.Status || health.Message != t.health.Message
	if changed || (!t.reported && health.Status != result.Ready) {
		tr.Progress.Judged(t.Ref(), health)
	}
	t.health, t.reported = health, true
}

func healthOf(v verdict.Verdict) result.Health {
	return result.Health{Status: v.Status, Message: v.Summary(), Notes: v.Notes, ExitCode: v.ExitCode}
}
