package verdict

import (
	"testing"
	"time"

	"github.com/kdeploy/kdeploy/internal/result"
)

func TestTimer(t *testing.T) {
	type look struct {
		second  int
		verdict Verdict
		stale   bool
		want    result.Status
	}
	faulty := func(fault Fault) Verdict { return Verdict{Status: result.Waiting, Faults: []Fault{fault}} }
	paced := func(mark string, exceeded bool) Verdict {
		return Verdict{Status: result.Waiting, Pace: Pace{Deadline: 10 * time.Minute, Mark: mark, Exceeded: exceeded}}
	}
	held := func(mark string) Verdict {
		return Verdict{Status: result.Ready, Hold: Hold{For: 2 * time.Second, Mark: mark}}
	}
	idle, lasting := waiting(""), faulty(Fault{Limit: 30 * time.Second})
	attempt := func(n string) Verdict { return faulty(Fault{Attempt: n, Patience: 20 * time.Second}) }
	const wait, fail, late, done = result.Waiting, result.Failed, result.TimedOut, result.Ready

	for _, c := range []struct {
		name, override string
		looks          []look
	}{
		{"the kind's limit", "", []look{{0, idle, false, wait}, {419, idle, false, wait}, {420, idle, false, late}}},
		{"an override beats the progress deadline", "1m", []look{{0, paced("a", false), false, wait}, {60, paced("b", false), false, late}}},
		{"a first look after the limit", "10s", []look{{60, idle, false, wait}, {62, idle, false, late}}},
		{"progress extends the wait", "", []look{{0, paced("a", false), false, wait}, {500, paced("b", false), false, wait},
			{1000, paced("b", false), false, wait}, {1105, paced("b", false), false, late}}},
		{"an earlier rollout's deadline", "", []look{{0, paced("", true), false, wait}, {599, paced("", true), false, wait}, {600, paced("", true), false, late}}},
		{"a fault that passes starts anew", "", []look{{0, lasting, false, wait}, {29, idle, false, wait}, {31, lasting, false, wait}, {61, lasting, false, fail}}},
		{"a fault seen through a broken watch", "", []look{{0, lasting, false, wait}, {40, lasting, true, wait}, {41, lasting, false, fail}}},
		{"an event that does not recur", "", []look{{0, attempt("1"), false, wait}, {10, attempt("2"), false, wait}, {300, attempt("2"), false, wait}}},
		{"an event that recurs", "", []look{{0, attempt("1"), false, wait}, {21, attempt("2"), false, fail}}},
		{"a restart renews probation", "", []look{{0, held(""), false, wait}, {1, held("1"), false, wait}, {2, held("1"), false, wait}, {3, held("1"), false, done}}},
		{"probation needs a working watch", "", []look{{0, held(""), false, wait}, {5, held(""), true, wait}, {6, held(""), false, done}}},
		{"probation may overrun the limit", "10s", []look{{0, idle, false, wait}, {9, held(""), false, wait}, {10, held(""), false, wait}, {11, held(""), false, done}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			start := time.Unix(0, 0)
			w := written(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {annotations: {kdeploy/timeout-override: "`+c.override+`"}}}`)
			timer := NewTimer(start, w.subject())
			for _, look := range c.looks {
				if got, _ := timer.Weigh(look.verdict, start.Add(time.Duration(look.second)*time.Second), !look.stale); got.Status != look.want {
					t.Fatalf("at %ds: got %s, want %s", look.second, got.Status, look.want)
				}
			}
		})
	}
}

func TestProbationIsOnlyForUnprovenPods(t *testing.T) {
	hold := func(patch string, written time.Time) time.Duration {
		w := recording(t, "healthy").until(30).edit(patch)
		return Judge(Subject{Object: w.subject().Object, Awaited: true, Written: written}, w).Hold.For
	}
	if got := hold(`{}`, time.Time{}); got != probation {
		t.Errorf("a new pod with no probe is held for %s", got)
	}
	if got := hold(`{spec: {template: {spec: {containers: [{name: app, readinessProbe: {}}]}}}}`, time.Time{}); got != 0 {
		t.Errorf("a pod with a probe is held for %s", got)
	}
	for _, beside := range []string{`containers: [{name: web, readinessProbe: {}}, {name: app}]`,
		`containers: [{name: web, startupProbe: {}}], initContainers: [{name: app, restartPolicy: Always}]`} {
		if got := hold(`{spec: {template: {spec: {`+beside+`}}}}`, time.Time{}); got != probation {
			t.Errorf("a pod with %s is held for %s", beside, got)
		}
	}
	if got := hold(`{spec: {minReadySeconds: 3}}`, time.Time{}); got != 0 {
		t.Errorf("a pod with minReadySeconds is held for %s", got)
	}
	if got := hold(`{}`, time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)); got != 0 {
		t.Errorf("a pod from long before the write is held for %s", got)
	}
}

func TestAGlanceDistrustsAContainerThatHasJustRestarted(t *testing.T) {
	glance := func(name string, sinceRestart time.Duration) Verdict {
		w := recording(t, name).until(30).edit(`{spec: {minReadySeconds: 0}}`)
		held := Judge(Subject{Object: w.subject().Object, Awaited: true}, w)
		return held.AtAGlance(held.Hold.Pod.Status.ContainerStatuses[0].State.Running.StartedAt.Add(sinceRestart))
	}
	expect(t, glance("one-restart", time.Second), result.Waiting, "container app has only just been restarted")
	expect(t, glance("one-restart", time.Minute), result.Ready, "")
	expect(t, glance("healthy", time.Second), result.Ready, "")
}

func TestLimitOfACustomResource(t *testing.T) {
	w := written(t, `{apiVersion: example.com/v1, kind: Database}`)
	limit := func(instanceTimeout string) time.Duration {
		got, _ := Limit(Subject{Object: w.subject().Object, Definition: map[string]string{"kdeploy/instance-timeout": instanceTimeout}})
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
