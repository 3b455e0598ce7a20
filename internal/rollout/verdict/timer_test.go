package verdict

import (
	"testing"
	"time"

	"github.com/kdeploy/kdeploy/internal/result"
)

func TestTimer(t *testing.T) {
	type step struct {
		second  int
		verdict Verdict
		stale   bool
		want    result.Status
	}
	faulty := func(fault Fault) Verdict { return Verdict{Status: result.Waiting, Faults: []Fault{fault}} }
	progressing := func(key string, exceeded bool) Verdict {
		return Verdict{Status: result.Waiting, Progress: ProgressDeadline{Deadline: 10 * time.Minute, LastProgress: key, Exceeded: exceeded}}
	}
	stabilizing := func(key string) Verdict {
		return Verdict{Status: result.Ready, Stability: Stability{For: 2 * time.Second, ResetKey: key}}
	}
	idle, lasting := waiting(""), faulty(Fault{Limit: 30 * time.Second})
	attempt := func(n string) Verdict { return faulty(Fault{Attempt: n, RetryGrace: 20 * time.Second}) }
	const wait, fail, late, done = result.Waiting, result.Failed, result.TimedOut, result.Ready

	for _, c := range []struct {
		name, override string
		steps          []step
	}{
		{"the kind's limit", "", []step{{0, idle, false, wait}, {419, idle, false, wait}, {420, idle, false, late}}},
		{"an override beats the progress deadline", "1m", []step{{0, progressing("a", false), false, wait}, {60, progressing("b", false), false, late}}},
		{"a first evaluation after the limit", "10s", []step{{60, idle, false, wait}, {62, idle, false, late}}},
		{"progress extends the wait", "", []step{{0, progressing("a", false), false, wait}, {500, progressing("b", false), false, wait},
			{1000, progressing("b", false), false, wait}, {1105, progressing("b", false), false, late}}},
		{"an earlier rollout's deadline", "", []step{{0, progressing("", true), false, wait}, {599, progressing("", true), false, wait}, {600, progressing("", true), false, late}}},
		{"a fault that passes starts anew", "", []step{{0, lasting, false, wait}, {29, idle, false, wait}, {31, lasting, false, wait}, {61, lasting, false, fail}}},
		{"a fault seen through a broken watch", "", []step{{0, lasting, false, wait}, {40, lasting, true, wait}, {41, lasting, false, fail}}},
		{"an event that does not recur", "", []step{{0, attempt("1"), false, wait}, {10, attempt("2"), false, wait}, {300, attempt("2"), false, wait}}},
		{"an event that recurs", "", []step{{0, attempt("1"), false, wait}, {21, attempt("2"), false, fail}}},
		{"a restart renews the stability period", "", []step{{0, stabilizing(""), false, wait}, {1, stabilizing("1"), false, wait}, {2, stabilizing("1"), false, wait}, {3, stabilizing("1"), false, done}}},
		{"the stability period needs a working watch", "", []step{{0, stabilizing(""), false, wait}, {5, stabilizing(""), true, wait}, {6, stabilizing(""), false, done}}},
		{"the stability period may overrun the limit", "10s", []step{{0, idle, false, wait}, {9, stabilizing(""), false, wait}, {10, stabilizing(""), false, wait}, {11, stabilizing(""), false, done}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			start := time.Unix(0, 0)
			w := fromYAML(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {annotations: {kdeploy/timeout-override: "`+c.override+`"}}}`)
			timer := NewTimer(start, w.subject())
			for _, step := range c.steps {
				if got, _ := timer.Evaluate(step.verdict, start.Add(time.Duration(step.second)*time.Second), !step.stale); got.Status != step.want {
					t.Fatalf("at %ds: got %s, want %s", step.second, got.Status, step.want)
				}
			}
		})
	}
}

func TestStabilityPeriodIsOnlyForNewPodsWithoutProbes(t *testing.T) {
	period := func(patch string, writtenAt time.Time) time.Duration {
		w := recording(t, "healthy").until(30).edit(patch)
		return Judge(Subject{Object: w.subject().Object, CheckStability: true, WrittenAt: writtenAt}, w).Stability.For
	}
	if got := period(`{}`, time.Time{}); got != stabilityPeriod {
		t.Errorf("a new pod with no probe must stay ready for %s", got)
	}
	if got := period(`{spec: {template: {spec: {containers: [{name: app, readinessProbe: {}}]}}}}`, time.Time{}); got != 0 {
		t.Errorf("a pod with a probe must stay ready for %s", got)
	}
	for _, beside := range []string{`containers: [{name: web, readinessProbe: {}}, {name: app}]`,
		`containers: [{name: web, startupProbe: {}}], initContainers: [{name: app, restartPolicy: Always}]`} {
		if got := period(`{spec: {template: {spec: {`+beside+`}}}}`, time.Time{}); got != stabilityPeriod {
			t.Errorf("a pod with %s must stay ready for %s", beside, got)
		}
	}
	if got := period(`{spec: {minReadySeconds: 3}}`, time.Time{}); got != 0 {
		t.Errorf("a pod with minReadySeconds must stay ready for %s", got)
	}
	if got := period(`{}`, time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)); got != 0 {
		t.Errorf("a pod from long before the write must stay ready for %s", got)
	}
}

func TestWithoutWaitingReportsARecentRestart(t *testing.T) {
	judge := func(name string, sinceRestart time.Duration) Verdict {
		w := recording(t, name).until(30).edit(`{spec: {minReadySeconds: 0}}`)
		stabilizing := Judge(Subject{Object: w.subject().Object, CheckStability: true}, w)
		return stabilizing.WithoutWaiting(stabilizing.Stability.Pod.Status.ContainerStatuses[0].State.Running.StartedAt.Add(sinceRestart))
	}
	expect(t, judge("one-restart", time.Second), result.Waiting, "container app has only just been restarted")
	expect(t, judge("one-restart", time.Minute), result.Ready, "")
	expect(t, judge("healthy", time.Second), result.Ready, "")
}

func TestLimitOfACustomResource(t *testing.T) {
	w := fromYAML(t, `{apiVersion: example.com/v1, kind: Database}`)
	limit := func(instanceTimeout string) time.Duration {
		got, _ := Limit(Subject{Object: w.subject().Object, CRDAnnotations: map[string]string{"kdeploy/instance-timeout": instanceTimeout}})
		return got
	}
	if got := limit("soon"); got != 5*time.Minute {
		t.Errorf("with a bad instance-timeout: %s", got)
	}
	if got := limit("PT1H"); got != time.Hour {
		t.Errorf("with instance-timeout: %s", got)
	}
	w.edit(`{metadata: {annotations: {kdeploy/timeout-override: 90s}}}`)
	if got := limit("PT1H"); got != 90*time.Second {
		t.Errorf("with timeout-override too: %s", got)
	}
}
