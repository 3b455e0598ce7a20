package faults_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

// fault is something that goes wrong with a request, so many times in a row.
type fault struct {
	name   string
	action proxy.Action
	times  int
	sample int // how many writes, and how many reads, meet it outside a soak
}

// A lasting fault outlives two rounds of retries. It does end, since a watch would try until its deadline.
var faults = []fault{
	{"500", proxy.Status(http.StatusInternalServerError), 1, 2},
	{"429", proxy.RetryAfter(http.StatusTooManyRequests, 1), 1, 2},
	{"reset before", proxy.Reset(), 1, 3},
	{"reset after", proxy.ResetAfter(), 1, 6},
	{"lasting 500", proxy.Status(http.StatusInternalServerError), 8, 4},
	{"lasting 429", proxy.Status(http.StatusTooManyRequests), 40, 1},
	{"lasting reset before", proxy.Reset(), 24, 1},
	{"lasting reset after", proxy.ResetAfter(), 24, 1},
}

type trial struct {
	target target
	fault  fault
}

func (c trial) String() string { return c.fault.name + " at " + c.target.String() }

// chooseTrials ranks by a hash, so that a request which comes or goes with timing does not reshuffle the sample.
func chooseTrials(targets []target, seed uint64) (trials []trial) {
	for _, fault := range slices.Backward(faults) { // the slow ones first
		rank := func(t target) []byte { return new(sha256.Sum256(fmt.Append(nil, seed, trial{t, fault})))[:] }
		taken := map[bool]int{}
		for _, target := range slices.SortedFunc(slices.Values(targets), func(a, b target) int { return bytes.Compare(rank(a), rank(b)) }) {
			if taken[target.write]++; soaking() || taken[target.write] <= fault.sample {
				trials = append(trials, trial{target, fault})
			}
		}
	}
	return trials
}

func TestFaultAtEachRequestOfADeploy(t *testing.T) {
	h := harness.New(t)
	first := newTypical(t, h)
	first.advance(t)
	first.deploy(t, nil).Succeeds()
	targets := targetsAmong(first.proxy.Requests())
	trials := chooseTrials(targets, seed(t))
	if len(trials) == 0 {
		t.Fatal("the deploy made no request to inject a fault into")
	}

	// Trials mostly wait, so several namespaces take turns at them.
	lanes := 6
	if soaking() {
		lanes = 12
	}
	var next, missed, failedClearly atomic.Int64
	var running sync.WaitGroup
	for range lanes {
		running.Go(func() {
			t.Run("lane", func(t *testing.T) {
				var stack *typical
				for i := next.Add(1) - 1; i < int64(len(trials)); i = next.Add(1) - 1 {
					if stack == nil {
						lane := h.For(t).InNewNamespace()
						lane.Dir = t.TempDir()
						stack = newTypical(t, lane)
					}
					if !t.Run(trials[i].String(), func(t *testing.T) { trials[i].run(t, stack, &missed, &failedClearly) }) {
						stack = nil
					}
				}
			})
		})
	}
	running.Wait()
	t.Logf("%d requests, %d trials: %d failed clearly, and in %d the request did not come", len(targets), len(trials), failedClearly.Load(), missed.Load())
	if missed.Load() > int64(len(trials)/4) {
		t.Errorf("too few faults were injected; identify no longer recognises the requests %v", targets)
	}
}

func (c trial) run(t *testing.T, stack *typical, missed, failedClearly *atomic.Int64) {
	stack.advance(t)
	ambush := &ambush{target: c.target, action: c.fault.action, times: c.fault.times}
	out := stack.deploy(t, ambush.hook)
	switch {
	case ambush.sprung():
	case c.target.write:
		t.Fatalf("the deploy did not make this write\n%s", out)
	default:
		missed.Add(1) // whether a watch is needed depends on timing
	}
	if c.fault.times == 1 {
		out.Succeeds()
	}
	if out.Code != 0 {
		failedClearly.Add(1)
		t.Log(out.Result().Errors)
	}
	if out.Code != 0 || c.fault.times > 1 && locked(stack.h.For(t)) {
		out = stack.deploy(t, nil).Succeeds()
	}
	if locked(stack.h.For(t)) {
		t.Fatalf("the lock is still held\n%s", out)
	}
}
