package rollout

import (
	"context"
	"time"

	"github.com/kdeploy/kdeploy/internal/cluster/watch"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
)

func (tr *tracker) check(ctx context.Context) []result.Health {
	defer close(tr.done)
	listing := 0
	tr.startCache = func(c *watchCache) {
		listing++
		go func() {
			update, _ := watch.Objects(tr.Cluster, c.query).List(ctx)
			tr.post(func() { listing--; tr.apply(c, update) })
		}()
	}
	for {
		for _, t := range tr.takeDirty() {
			t.verdict = tr.applyRule(t)
		}
		if listing == 0 {
			break
		}
		(<-tr.inbox)()
	}
	for _, t := range tr.targets {
		// Check cannot time a fault by watching it, so only here is the local clock compared with the cluster's
		// timestamps.
		if fault, found := verdict.OverdueFault(t.verdict.Faults, time.Now()); found {
			t.verdict = t.verdict.FailedBy(fault)
		} else if t.verdict.Status == result.Ready {
			t.verdict = t.verdict.WithoutWaiting(time.Now())
		} else if t.verdict.Status == result.Waiting && t.verdict.Progress.Exceeded {
			t.verdict = t.verdict.FailedBy(verdict.Fault{Message: "its progress deadline has passed"})
		}
		if t.health = healthOf(t.verdict); t.health.Status != result.Ready {
			tr.diagnoser.diagnose(t)
		}
	}
	return tr.results()
}
