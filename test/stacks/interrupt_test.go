package stacks_test

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

// halfApplied kills a first deploy between two of its waves.
func halfApplied(h *harness.H, flags ...string) {
	args := stackOf(h, "branch=a", harness.ConfigMap("kept"), harness.Secret("stray", "key=some-value"), harness.Deployment("web"))
	pauseAt(h, writeTo("deployments"), "deploy", with(args, flags...)...).Kill()
	h.Present("ConfigMap/kept", "Secret/stray")
}

func TestDeployAfterAKillNeedsNoRepair(t *testing.T) {
	h := harness.New(t)
	halfApplied(h)

	h.Run("deploy", inJSON(stackOf(h, "branch=a", harness.ConfigMap("kept"))...)...).Succeeds("taking over the lock").Did(result.Pruned, "Secret/stray")
	h.Absent("Secret/stray", "Deployment/web")
	check.Equal(t, "kinds", recordOf(t, h, "branch=a").Kinds, []string{"ConfigMap"})
}

func TestKilledDeployIsCollected(t *testing.T) {
	h := harness.New(t)
	halfApplied(h, "--ttl", "1s")
	record := recordOf(t, h, "branch=a")
	check.Equal(t, "kinds", record.Kinds, []string{"ConfigMap", "Deployment.apps", "Secret"})
	check.Equal(t, "result", record.Result, "unfinished")
	h.Eventually("the expiry", func() bool { return record.Expired(time.Now()) })

	h.Run("gc", "--yes").Succeeds()
	h.Absent("ConfigMap/kept", "Secret/stray", leaseOf("branch=a"))
}

func TestSignalStopsADeployCleanly(t *testing.T) {
	t.Parallel()
	for stage, each := range map[string]struct {
		signal  os.Signal
		at      func(proxy.Request) bool
		created []string
		result  string
	}{
		"preflight": {syscall.SIGINT, proxy.Request.IsDryRun, nil, "success"},
		"apply":     {syscall.SIGTERM, writeTo("deployments"), []string{"ConfigMap/new"}, "failure"},
		"verify":    {syscall.SIGINT, func(r proxy.Request) bool { return r.IsWatch() && r.Resource == "deployments" }, []string{"ConfigMap/new", "Deployment/web"}, "failure"},
	} {
		t.Run(stage, func(t *testing.T) {
			h := harness.New(t)
			deployOne(h, "branch=a", "old")
			before := h.Snapshot("branch=a")
			args := stackOf(h, "branch=a", harness.ConfigMap("new"), harness.Deployment("web").Does("unready"))

			pauseAt(h, each.at, "deploy", inJSON(args...)...).Signal(each.signal).Wait().
				Fails("stopped by a signal").Lacks("context canceled").Did(result.Created, each.created...).Did(result.Pruned)
			var changes []string
			for _, ref := range each.created {
				changes = append(changes, "created "+ref)
			}
			before.Changed(changes...)
			h.Expect(leaseOf("branch=a"), holderPath, "")
			check.Equal(t, "recorded result", recordOf(t, h, "branch=a").Result, each.result)
		})
	}
}

func TestSignalStopsAPruneAndADestroy(t *testing.T) {
	h := harness.New(t)
	deploy(h, "branch=a", harness.ConfigMap("kept"), harness.ConfigMap("old"), harness.CronJob("first"), harness.ServiceAccount("last"))

	pauseAt(h, writeOf("old"), "deploy", inJSON(stackOf(h, "branch=a", harness.ConfigMap("kept"))...)...).Signal(syscall.SIGTERM).Wait().
		Fails("stopped by a signal").Did(result.Pruned, "CronJob/first")
	h.Expect(leaseOf("branch=a"), holderPath, "")

	pauseAt(h, writeTo("configmaps"), "destroy", inJSON("-l", "branch=a", "--yes")...).Signal(syscall.SIGINT).Wait().
		Fails("stopped by a signal").Lacks("context canceled").Did(result.Pruned)
	h.Present("ConfigMap/old", "ServiceAccount/last")

	destroy(h, "branch=a", "--lock-timeout", "0s").Succeeds().Did(result.Pruned, "ConfigMap/kept", "ConfigMap/old", "ServiceAccount/last")
}

func TestSignalBeforeAnyWriteLeavesNoLease(t *testing.T) {
	h := harness.New(t)
	first := pauseAt(h, proxy.Request.IsDryRun, "deploy", stackOf(h, "branch=a", harness.ConfigMap("first"))...)
	holder := h.Field(leaseOf("branch=a"), holderPath)

	h.Start("deploy", stackOf(h, "branch=a", harness.ConfigMap("second"))...).WaitFor("locked by").Signal(syscall.SIGINT).Wait().
		Fails("stopped by a signal", "nothing was changed")
	h.Expect(leaseOf("branch=a"), holderPath, holder)

	first.Signal(syscall.SIGTERM).Wait().Fails("stopped by a signal", "nothing was changed")
	h.Absent(leaseOf("branch=a"), "ConfigMap/first", "ConfigMap/second")
}
