package rollout_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

const (
	exitsUntilReleased = "unready; crash-until-released; ready"
	alwaysCrashes      = "unready; log boom; exit 3"
)

func releaseApp(h *harness.H, app string) { h.Release(h.Names("Pod", "app="+app)[0]) }

func TestCrashLoopIsToleratedWhileAnotherObjectStarts(t *testing.T) {
	t.Parallel()
	for ref, db := range map[string]*harness.Manifest{
		"StatefulSet/db": harness.StatefulSet("db").Does(readyOnRelease),
		"Deployment/db":  harness.Deployment("db").Init("restore", "hold"),
		"Job/db":         harness.Job("db").PodLabels("app=db").Does("hold; exit 0"),
	} {
		t.Run(ref, func(t *testing.T) {
			h := harness.New(t)
			write(h, db, harness.Deployment("web").Does(exitsUntilReleased))
			running := startDeploy(h).WaitFor(ref + " is still starting")
			releaseApp(h, "web")
			releaseApp(h, "db")
			running.Wait().Succeeds()
			h.Expect("Deployment/web", ".status.availableReplicas", "1")
		})
	}
}

func TestCrashLoopIsToleratedWhileACustomResourceStarts(t *testing.T) {
	h := harness.New(t)
	databases := h.InstallCRD("Database", "{metadata: {annotations: {kdeploy/instance-rollout-conditions: 'true', kdeploy/predeployed: 'false'}}}")
	write(h, databases.Instance("db"), harness.Deployment("web").Does(exitsUntilReleased))
	running := startDeploy(h).WaitFor("/db is still starting")
	releaseApp(h, "web")
	reportStatus(h, databases.Ref("db"), 1, "conditions: [{type: Ready, status: 'True'}]")
	running.Wait().Succeeds()
	h.Expect("Deployment/web", ".status.availableReplicas", "1")
}

func TestChainOfWorkloadsComesUpInTurn(t *testing.T) {
	h := harness.New(t)
	write(h, harness.StatefulSet("db").Does(readyOnRelease), harness.Deployment("web").Does(exitsUntilReleased),
		harness.Deployment("api").Does("unready; crash-until-released; sleep 15s; ready"))
	running := startDeploy(h).WaitFor("StatefulSet/db is still starting")
	releaseApp(h, "api")
	releaseApp(h, "db")
	running.WaitFor("Deployment/api is still starting")
	releaseApp(h, "web")
	running.Wait().Succeeds()
	h.Expect("Deployment/web", ".status.availableReplicas", "1")
}

func TestCrashLoopsThatOutlastTheSlowWorkloadFail(t *testing.T) {
	h := harness.New(t)
	write(h, harness.StatefulSet("db").Does(readyOnRelease), harness.Deployment("web").Does(alwaysCrashes), harness.Deployment("api").Does(alwaysCrashes))
	running := startDeploy(h).WaitFor("StatefulSet/db is still starting")
	releaseApp(h, "db")
	out := running.Wait().Fails("crash loop", "boom")
	expect(t, out, "StatefulSet/db", result.Ready)
	h.Expect("Deployment/web", ".status.availableReplicas", "")
}

// Each of these would otherwise take ten minutes.
func TestCrashLoopWithNothingToWaitForFails(t *testing.T) {
	t.Parallel()
	web := func() *harness.Manifest { return harness.Deployment("web").Does(alwaysCrashes) }
	db := func() *harness.Manifest { return harness.Deployment("db") }
	for name, stack := range map[string][]*harness.Manifest{
		"the other crashes too":     {web(), db().Does(alwaysCrashes)},
		"the other times out":       {web(), db().Does(neverReady).Annotations(shortTimeout)},
		"the other waits for it":    {web(), harness.Service("web"), db().Init("wait", "log waiting for web:80; hold")},
		"its own limit runs out":    {web().Annotations("kdeploy/timeout-override=45s"), db().Does(neverReady)},
		"its command is not there":  {web().Does("unready; fail-start"), db().Does(neverReady)},
		"only a Service is awaited": {web(), harness.Service("mistyped")},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			write(h, stack...)
			deploy(h).Fails("is in a crash loop")
			h.Expect("Deployment/web", ".status.availableReplicas", "")
		})
	}
}
