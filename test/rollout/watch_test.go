package rollout_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestUnchangedHealthyStackNeedsNoWatch(t *testing.T) {
	h := harness.New(t)
	stack := append(harness.Fixture("web-app.yaml"),
		harness.Secret("api", "token=some-value"), harness.PVC("data", h.StorageClass(storagev1.VolumeBindingImmediate, 1)))
	write(h, stack...)
	deploy(h).Succeeds()

	watched, requests := h.WithProxy(nil)
	out := deploy(watched).Succeeds()
	requests.ExpectNone(t, "watches", proxy.Request.IsWatch)
	check.Equal(t, "the number of objects in the result", len(out.Result().Resources), len(stack))
	for _, resource := range out.Result().Resources {
		if resource.Action != result.Unchanged || resource.Status != result.Ready {
			t.Errorf("%s is %s and %s", resource, resource.Action, resource.Status)
		}
	}
}

func TestUnchangedBrokenStackStillFails(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("web").Image("Not An Image"))
	deploy(h).Fails()
	expect(t, deploy(h).Fails().Did(result.Unchanged, "Deployment/web"), "Deployment/web", result.Failed, "invalid image name")
}

func TestWatchOutlivesFaults(t *testing.T) {
	t.Parallel()
	const expiredEvent = `{"type": "ERROR", "object": {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Expired", "code": 410}}`
	for name, fault := range map[string]proxy.Action{
		"dropped":           proxy.Reset(),
		"version expired":   proxy.Fail(apierrors.NewResourceExpired("too old resource version")),
		"expired in stream": proxy.Respond(http.StatusOK, expiredEvent),
		"unavailable":       proxy.Status(http.StatusServiceUnavailable),
		"slow":              proxy.Delay(2 * time.Second),
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			write(h, harness.Deployment("web").Does(readyOnRelease))
			faulty, requests := h.WithProxy(nil)
			running := startDeploy(faulty)
			pod := awaitPod(h, "app=web", ".status.phase", "Running")
			ofDeployments := func(r proxy.Request) bool { return r.IsWatch() && r.Resource == "deployments" }
			h.Eventually("a watch", func() bool { return len(requests.Requests(ofDeployments)) > 0 })

			// The rollout ends while no watch works, so kdeploy misses the event and has to catch up.
			var faults atomic.Int32
			requests.SetHook(func(r proxy.Request) proxy.Action {
				if !ofDeployments(r) {
					return nil
				}
				faults.Add(1)
				return fault
			})
			h.Eventually("a watch to meet the fault", func() bool { requests.CutStreams(); return faults.Load() > 0 })
			release(h, pod)
			h.Await("Deployment/web", ".status.availableReplicas", "1")
			requests.SetHook(nil)
			expect(t, running.Wait().Succeeds(), "Deployment/web", result.Ready)
		})
	}
}

func TestFailedReadsAreNeitherHealthNorAbsence(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("web").Annotations(shortTimeout))
	var written atomic.Bool
	faulty, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
		switch {
		case r.Resource != "deployments":
		case r.IsWrite():
			written.Store(true)
		case written.Load():
			return proxy.Status(http.StatusInternalServerError)
		}
		return nil
	})
	expect(t, deploy(faulty).TimesOut(), "Deployment/web", result.TimedOut, "deployments could not be read")
}

func TestEditRoleGetsTheSameVerdicts(t *testing.T) {
	h := harness.New(t)
	editor := h.WithRole("edit")
	healthy := func() []*harness.Manifest {
		return []*harness.Manifest{
			harness.Deployment("web").Annotations("kdeploy/restart=true"), harness.Service("web"), harness.DaemonSet("agent"),
			harness.Task("migrate").Does("log migrated; exit 0"),
		}
	}
	write(h, append(healthy(), harness.PVC("later", h.StorageClass(storagev1.VolumeBindingWaitForFirstConsumer, 0)))...)
	out := deploy(editor).Succeeds("migrate | migrated")
	expect(t, out, "PersistentVolumeClaim/later", result.Ready, "first pod")

	old := podUIDs(h, "web")
	editor.Run("restart", "-l", selector).Succeeds()
	expectReplaced(t, h, "web", old)

	write(h, append(healthy(), harness.Deployment("worker").Does("unready; log boom; exit 3"))...)
	expect(t, deploy(editor).Fails(), "Deployment/worker", result.Failed, "crash loop", "boom")
}
