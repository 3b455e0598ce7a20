package rollout

import (
	"testing"
	"time"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
)

func TestCustomResourcesLimitDoesNotRunDuringTheTasks(t *testing.T) {
	route, start := parse(t, `{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute}`), time.Now()
	target := &trackedTarget{Target: Target{Object: route, Submitted: start.Add(-time.Hour)}, current: route}
	target.startTimer(start)
	if _, deadline := target.timer.Evaluate(verdict.Verdict{Status: result.Waiting}, start, true); deadline.Sub(start) != 5*time.Minute {
		t.Errorf("it has %s left", deadline.Sub(start))
	}
}
