package stacks_test

import (
	"sync/atomic"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

const ciJob = "https://ci.example/jobs/17"

// holdLock starts a deploy of branch=a that stops at its first write, and so keeps the lock.
func holdLock(h *harness.H, manifests ...*harness.Manifest) paused {
	return pauseAt(h.WithEnv("CI_JOB_URL="+ciJob), proxy.Request.IsStackWrite, "deploy", stackOf(h, "branch=a", manifests...)...)
}

func TestSecondWriterWaitsAndNamesTheHolder(t *testing.T) {
	h := harness.New(t)
	first := holdLock(h, harness.ConfigMap("first"))
	args := stackOf(h, "branch=a", harness.ConfigMap("second"))
	second := h.Start("deploy", args...).WaitFor("waiting up to 5m for stack branch=a, which is locked by deploy in " + ciJob)

	deployOne(h, "branch=b", "other", "--lock-timeout", "0s")
	h.Run("diff", args...).Succeeds("planned/ConfigMap/second")
	h.Run("list").Succeeds().Matches(`^branch=a .* unfinished .*deploy in ` + ciJob)
	h.Absent("ConfigMap/second")

	first.resume()
	first.Wait().Succeeds()
	second.Wait().Succeeds()
	check.Equal(t, "objects", h.Names("ConfigMap", "branch=a"), []string{"second"})
	h.Expect(leaseOf("branch=a"), holderPath, "")
}

func TestEveryWriterGivesUpAtItsLockTimeout(t *testing.T) {
	h := harness.New(t)
	deploy(h, "branch=a", harness.Deployment("web").Replicas(0).Annotations("kdeploy/restart=true"))
	h.Patch(leaseOf("branch=a"), "spec: {holderIdentity: deploy in "+ciJob+"}")
	before := h.Snapshot("")
	h.WriteText("branches.txt", "main\n")
	for verb, args := range map[string][]string{
		"deploy":  stackOf(h, "branch=a", harness.ConfigMap("second")),
		"destroy": {"-l", "branch=a", "--yes"},
		"gc":      {"--key", "branch", "--keep-from", "branches.txt", "--yes"},
		"restart": {"-l", "branch=a"},
	} {
		h.Run(verb, with(args, "--lock-timeout", "300ms")...).Fails("stack branch=a is locked by deploy in "+ciJob, "--lock-timeout")
	}
	before.Unchanged()
}

func TestLiveHolderKeepsItsLockPastTheLeaseDuration(t *testing.T) {
	h := harness.New(t)
	first := holdLock(h, harness.ConfigMap("first"))
	h.Run("destroy", "-l", "branch=a", "--yes", "--lock-timeout", "21s").Fails("is locked by").Lacks("taking over")
	first.resume()
	first.Wait().Succeeds()
	h.Present("ConfigMap/first")
}

func TestDeadHoldersLockExpiresWhateverItsClockSaid(t *testing.T) {
	h := harness.New(t)
	deployOne(h, "branch=a", "old")
	h.Patch(leaseOf("branch=a"), "spec: {holderIdentity: a dead runner, leaseDurationSeconds: 86400, renewTime: '2999-01-01T00:00:00.000000Z'}")

	h.Run("deploy", with(stackOf(h, "branch=a", harness.ConfigMap("new")), "--lock-timeout", "20s")...).Succeeds("taking over the lock from a dead runner")
	check.Equal(t, "objects", h.Names("ConfigMap", "branch=a"), []string{"new"})
	h.Expect(leaseOf("branch=a"), holderPath, "")
}

func TestHolderWithASlowClockKeepsItsLock(t *testing.T) {
	h := harness.New(t)
	deployOne(h, "branch=a", "old")
	h.Patch(leaseOf("branch=a"), "spec: {holderIdentity: a slow runner, renewTime: '2001-01-01T00:00:00.000000Z'}")

	destroy(h, "branch=a", "--lock-timeout", "300ms").Fails("locked by a slow runner")
	h.Present("ConfigMap/old")
}

func TestHolderThatLosesItsLockStopsWriting(t *testing.T) {
	t.Parallel()
	for name, each := range map[string]struct {
		lose   func(h *harness.H, holder paused)
		reason string
		check  func(h *harness.H)
	}{
		"cannot renew": {
			lose: func(_ *harness.H, holder paused) {
				holder.proxy.SetHook(func(r proxy.Request) proxy.Action {
					if r.Resource == "leases" {
						return proxy.Hang()
					}
					return nil
				})
			},
			reason: "could not be renewed",
			check:  func(h *harness.H) { h.Present(leaseOf("branch=a")) },
		},
		"taken": {
			lose:   func(h *harness.H, _ paused) { h.Patch(leaseOf("branch=a"), "spec: {holderIdentity: another runner}") },
			reason: "someone else holds it",
			check:  func(h *harness.H) { h.Expect(leaseOf("branch=a"), holderPath, "another runner") },
		},
		"deleted": {
			lose:   func(h *harness.H, _ paused) { h.Delete(leaseOf("branch=a")) },
			reason: "deleted its Lease",
			check:  func(h *harness.H) { h.Absent(leaseOf("branch=a")) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			deployOne(h, "branch=a", "old")
			holder := pauseAt(h, proxy.Request.IsWatch, "deploy", stackOf(h, "branch=a", harness.Task("migrate").Does("hold; exit 0"), harness.Deployment("web"))...)
			each.lose(h, holder)

			holder.Wait().Fails("lost the lock on stack branch=a", each.reason).Lacks("context canceled")
			h.Present("ConfigMap/old")
			h.Absent("Deployment/web")
			each.check(h)
		})
	}
}

func TestLockSurvivesLostAnswers(t *testing.T) {
	h := harness.New(t)
	var writes atomic.Int64
	faulty, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
		if writeTo("leases")(r) && writes.Add(1)%3 == 1 {
			return proxy.ResetAfter()
		}
		return nil
	})
	deployOne(faulty, "branch=a", "settings", "--lock-timeout", "0s")
	h.Expect(leaseOf("branch=a"), holderPath, "")
	check.Equal(t, "result", recordOf(t, h, "branch=a").Result, "success")
}
