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

// A persistent fault outlasts two rounds of retries. It does end, since a watch would try until its deadline.
var faults = []fault{
	{"500", proxy.Status(http.StatusInternalServerError), 1, 2},
	{"429", proxy.RetryAfter(http.StatusTooManyRequests, 1), 1, 2},
	{"reset before", proxy.Reset(), 1, 3},
	{"reset after", proxy.ResetAfter(), 1, 6},
	{"persistent 500", proxy.Status(http.StatusInternalServerError), 8, 4},
	{"persistent 429", proxy.Status(http.StatusTooManyRequests), 40, 1},
	{"persistent reset before", proxy.Reset(), 24, 1},
	{"persistent reset after", proxy.ResetAfter(), 24, 1},
}

type faultCase struct {
	target target
	fault  fault
}

func (c faultCase) String() string { return c.fault.name + " at " + c.target.String() }

// chooseCases ranks by a hash, so that a request which comes or goes with timing does not reshuffle the sample.
func chooseCases(targets []target, seed uint64) (cases []faultCase) {
	for _, fault := range slices.Backward(faults) { // the slow ones first
		rank := func(t target) []byte { return new(sha256.Sum256(fmt.Append(nil, seed, faultCase{t, fault})))[:] }
		taken := map[bool]int{}
		for _, target := range slices.SortedFunc(slices.Values(targets), func(a, b target) int { return bytes.Compare(rank(a), rank(b)) }) {
			if taken[target.write]++; isSoakRun() || taken[target.write] <= fault.sample {
				cases = append(cases, faultCase{target, fault})
			}
		}
	}
	return cases
}

func TestFaultAtEachRequestOfADeploy(t *testing.T) {
	h := harness.New(t)
	first := newTypicalStack(t, h)
	first.advance(t)
	first.deploy(t, nil).Succeeds()
	targets := targetsAmong(first.proxy.Requests())
	cases := chooseCases(targets, seed(t))
	if len(cases) == 0 {
		t.Fatal("the deploy made no request to inject a fault into")
	}

	// The cases mostly wait, so several namespaces take turns at them.
	workers := 6
	if isSoakRun() {
		workers = 12
	}
	var next, missed, failedClearly atomic.Int64
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			t.Run("worker", func(t *testing.T) {
				var stack *typicalStack
				for i := next.Add(1) - 1; i < int64(len(cases)); i = next.Add(1) - 1 {
					if stack == nil {
						worker := h.For(t).InNewNamespace()
						worker.Dir = t.TempDir()
						stack = newTypicalStack(t, worker)
					}
					if !t.Run(cases[i].String(), func(t *testing.T) { cases[i].run(t, stack, &missed, &failedClearly) }) {
						stack = nil
					}
				}
			})
		})
	}
	running.Wait()
	t.Logf("%d requests, %d cases: %d failed clearly, and in %d the request did not come", len(targets), len(cases), failedClearly.Load(), missed.Load())
	if missed.Load() > int64(len(cases)/4) {
		t.Errorf("too few faults were injected; identify no longer recognises the requests %v", targets)
	}
}

func (c faultCase) run(t *testing.T, stack *typicalStack, missed, failedClearly *atomic.Int64) {
	stack.advance(t)
	injector := &injector{target: c.target, action: c.fault.action, times: c.fault.times}
	out := stack.deploy(t, injector.hook)
	switch {
	case injector.fired():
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
