package rollout_test

import (
	"net/http"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func forcedJob() *harness.Manifest {
	return harness.Job("long").PodLabels("role=long").Does("hold; exit 0").Annotations("kdeploy/deploy-method-override=replace-force")
}

func TestEarlierRunThatIsNotAwaitedIsNotCutShort(t *testing.T) {
	h := harness.New(t)
	write(h, forcedJob().Annotations("kdeploy/required-rollout=none"))
	deploy(h).Succeeds()
	awaitPod(h, "role=long", ".status.phase", "Running")
	before := h.Snapshot(selector)
	deploy(h).Fails("Job/long", "a container is still running", "kubectl delete job long")
	before.Unchanged()

	h.Release(h.Names("Pod", "role=long")[0])
	h.Await("Job/long", `.status.conditions[?(@.type=="Complete")].status`, "True")
	deploy(h).Succeeds().Did(result.Replaced, "Job/long")
}

func TestEarlierRunThatCannotBeSeenIsNotCutShort(t *testing.T) {
	h := harness.New(t)
	write(h, forcedJob())
	deploy(h, "--no-verify-result").Succeeds()
	awaitPod(h, "role=long", ".status.phase", "Running")
	before := h.Snapshot(selector)
	forbidden, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
		if (r.IsList() || r.IsWatch()) && (r.Resource == "jobs" || r.Resource == "pods") {
			return proxy.Status(http.StatusForbidden)
		}
		return nil
	})
	deploy(forbidden, "--no-prune").Fails("Job/long", "may not have ended")
	before.Unchanged()
}
