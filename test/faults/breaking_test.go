package faults_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kdeploy/kdeploy/internal/stack/lease"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

// A kill is a fault with no action: the program gets SIGKILL before the server sees the request, or once it has acted on it.
var (
	killBefore = fault{name: "kill before", times: 1}
	killAfter  = fault{name: "kill after", times: 1}
)

// commandCase is a fault at one request of a command.
type commandCase struct {
	faultCase
	verb string
}

func (c commandCase) String() string { return c.verb + " " + c.faultCase.String() }

// faultsAndKills is chooseCases and the kills. Outside a soak it takes one case in every few.
func faultsAndKills(t *testing.T, verb string, targets []target, oneIn int) (sample []commandCase) {
	cases := chooseCases(targets, seed(t))
	for _, target := range targets {
		if target.write || isSoakRun() {
			cases = append(cases, faultCase{target, killBefore})
		}
		if target.write {
			cases = append(cases, faultCase{target, killAfter})
		}
	}
	random := rand.New(rand.NewPCG(seed(t), 0))
	for _, each := range cases {
		if random.IntN(oneIn) == 0 || isSoakRun() {
			sample = append(sample, commandCase{each, verb})
		}
	}
	return sample
}

// inflict runs a command with the fault, and reports whether its request came. A fault that happens once must do no harm, and any
// other must be explained. It then frees the lock by hand: the Lease takes 15 seconds to expire, which is tested elsewhere.
func (c commandCase) inflict(t *testing.T, h *harness.H, p *proxy.Proxy, args ...string) (out *harness.Output, fired bool) {
	t.Helper()
	injector := &injector{target: c.target, action: c.fault.action, times: c.fault.times}
	due := injector.fired
	switch c.fault.name {
	case killBefore.name:
		injector.action = proxy.Hang()
	case killAfter.name:
		var answered atomic.Bool
		due, injector.action = answered.Load, proxy.Rewrite(func(body []byte) []byte {
			answered.Store(true)
			<-t.Context().Done()
			return body
		})
	}
	p.SetHook(injector.hook)
	process := h.Start(c.verb, append(args, "-o", "json")...)
	if c.fault.action == nil {
		if h.Eventually("the request", func() bool { return due() || !process.Running() }); process.Running() {
			process.Kill()
		}
	}
	out = process.Wait()
	p.SetHook(nil)
	if c.fault.action != nil && c.fault.times == 1 {
		out.Succeeds()
	} else if out.Code > 0 {
		expectClearFailure(t, out)
	}
	h.Patch("Lease/"+lease.ID{Selector: ours}.Name(), "spec: {holderIdentity: null}")
	return out, injector.fired()
}

// sweep runs each case on a stack that newStack made. The cases mostly wait, so several namespaces take turns at them.
// run reports whether the case's request came, which for a watch depends on timing.
func sweep[S any, C fmt.Stringer](t *testing.T, h *harness.H, cases []C, newStack func(*testing.T, *harness.H) *S, run func(*S, *testing.T, C) (fired bool)) {
	workers := 4
	if isSoakRun() {
		// Mixed, so that the cases which wait for retries leave the processors to those which do not.
		workers = 12
		rand.New(rand.NewPCG(seed(t), 0)).Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
	}
	var next, missed atomic.Int64
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			t.Run("worker", func(t *testing.T) {
				var stack *S
				for i := next.Add(1) - 1; i < int64(len(cases)); i = next.Add(1) - 1 {
					if stack == nil {
						worker := h.For(t).InNewNamespace()
						worker.Dir = t.TempDir()
						stack = newStack(t, worker)
					}
					if !t.Run(cases[i].String(), func(t *testing.T) {
						if !run(stack, t, cases[i]) {
							missed.Add(1)
						}
					}) {
						stack = nil
					}
				}
			})
		})
	}
	running.Wait()
	t.Logf("%d cases; in %d the request did not come", len(cases), missed.Load())
	if missed.Load() > int64(len(cases)/4) || len(cases) == 0 {
		t.Error("too few faults were injected; identify may no longer recognise the requests")
	}
}
