// Package watcher_test tests rollout.Watcher, and the code that drives it, against a cluster.
package watcher_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestMain(m *testing.M) { harness.Main(m) }

func targets(h *harness.H, refs ...string) (all []rollout.Target) {
	for _, ref := range refs {
		object := h.Get(ref)
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		all = append(all, rollout.Target{Resource: resource, Object: object})
	}
	return all
}

func awaitInBackground(ctx context.Context, w rollout.Watcher, all []rollout.Target) <-chan []result.Health {
	done := make(chan []result.Health, 1)
	go func() { done <- w.Await(ctx, all) }()
	return done
}

func expect(t *testing.T, got result.Health, status result.Status, says string) {
	t.Helper()
	if text := fmt.Sprintf("%+v", got); got.Status != status || !strings.Contains(text, says) {
		t.Errorf("got %s\nwant %s, saying %q", text, status, says)
	}
}

func unreadyUntilReleased(name string) *harness.Manifest {
	return harness.Deployment(name).Does("unready; hold; ready")
}

func podOf(h *harness.H, app string) string {
	h.Eventually("a pod of "+app, func() bool { return len(h.Names("Pod", "app="+app)) > 0 })
	return h.Names("Pod", "app="+app)[0]
}

func TestHealthyObjectsCostNoRequest(t *testing.T) {
	h, relay := harness.New(t).WithProxy(nil)
	h.Create(harness.Deployment("web"), harness.Service("web"), harness.ConfigMap("settings"))
	h.Await("Deployment/web", ".status.availableReplicas", "1")
	w, progress := newWatcher(t, h)
	for _, health := range w.Await(t.Context(), targets(h, "Deployment/web", "Service/web", "ConfigMap/settings")) {
		expect(t, health, result.Ready, "")
	}
	if requests, heard := relay.Requests(), progress.Lines(""); len(requests)+len(heard) > 0 {
		t.Errorf("requests %v, progress %v", requests, heard)
	}
}

func TestManyObjectsShareOneNarrowWatch(t *testing.T) {
	h, relay := harness.New(t).WithProxy(nil)
	var all []rollout.Target
	for i := range 20 {
		name := "web" + strconv.Itoa(i)
		h.Create(harness.Deployment(name).Replicas(0).Labels("branch=a"), harness.Service(name).Labels("branch=a"))
		all = append(all, targets(h, "Deployment/"+name, "Service/"+name)...)
		delete(all[2*i].Object.Object, "status") // as a write returns it
	}
	w, _ := newWatcher(t, h)
	w.Selector = stack.Selector{"branch": "a"}
	for _, health := range w.Await(t.Context(), all) {
		expect(t, health, result.Ready, "")
	}
	requests := relay.Requests()
	if len(requests) > 4 || slices.ContainsFunc(requests, func(r proxy.Request) bool { return r.Query.Get("labelSelector") != "branch=a" }) {
		t.Errorf("got %v, want a list and a watch of branch=a, and at most a last list of each kind", requests)
	}
}

func TestFailureIsExplainedAndEndsTheWait(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.Task("migrate").Does("hold; log no database; exit 3"), unreadyUntilReleased("slow"))
	h.Await("Pod/"+podOf(h, "slow"), ".status.phase", "Running")
	w, progress := newWatcher(t, h)
	done := awaitInBackground(t.Context(), w, targets(h, "Pod/migrate", "Deployment/slow"))
	h.Eventually("the wait", progress.Heard("1 of 1 replicas updated"))
	h.Release("migrate")
	got := <-done
	for _, says := range []string{"exit code 3", "Lines:[no database]"} {
		expect(t, got[0], result.Failed, says)
	}
	expect(t, got[1], result.Waiting, "readiness probe")
}

func TestSomeoneElseInterferes(t *testing.T) {
	const web = "Deployment/web"
	for name, c := range map[string]struct {
		interfere func(*harness.H)
		status    result.Status
		says      string
	}{
		"deletes":  {func(h *harness.H) { h.Delete(web) }, result.Failed, "deleted"},
		"replaces": {func(h *harness.H) { h.Delete(web); h.Create(harness.Deployment("web").Replicas(0)) }, result.Failed, "replaced"},
		"edits":    {func(h *harness.H) { h.Patch(web, `{spec: {template: {spec: {hostname: other}}}}`) }, result.Failed, "someone else"},
		"scales":   {func(h *harness.H) { h.Patch(web, `{spec: {replicas: 0}}`) }, result.Failed, "scaled it to 0"},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			h.Create(unreadyUntilReleased("web"))
			w, progress := newWatcher(t, h)
			done := awaitInBackground(t.Context(), w, targets(h, web))
			h.Eventually("the wait", progress.Heard("1 of 1 replicas updated"))
			c.interfere(h)
			expect(t, (<-done)[0], c.status, c.says)
		})
	}
}

func TestWatchSurvivesFaults(t *testing.T) {
	var watches, lists atomic.Int32
	h, relay := harness.New(t).WithProxy(func(r proxy.Request) proxy.Action {
		switch {
		case r.Resource != "deployments":
		case r.IsWatch() && watches.Add(1) == 2:
			return proxy.Fail(apierrors.NewResourceExpired("too old"))
		case !r.IsWatch() && lists.Add(1) == 1:
			return proxy.Status(http.StatusForbidden)
		}
		return nil
	})
	h.Create(unreadyUntilReleased("web"))
	w, _ := newWatcher(t, h)
	done := awaitInBackground(t.Context(), w, targets(h, "Deployment/web"))
	h.Eventually("a watch after the expired one", func() bool { relay.CutStreams(); return watches.Load() > 2 })
	h.Release(podOf(h, "web"))
	expect(t, (<-done)[0], result.Ready, "")
}

func TestWatchSurvivesAnAPIServerRestart(t *testing.T) {
	h, cluster := harness.NewPrivate(t)
	h.Create(harness.Object("v1", "Service", "web").Merge(`{spec: {type: LoadBalancer, ports: [{port: 80}]}}`))
	h, relay := h.WithProxy(nil)
	w, _ := newWatcher(t, h)
	done := awaitInBackground(t.Context(), w, targets(h, "Service/web"))
	h.Eventually("the watch", func() bool { return len(relay.Requests(proxy.Request.IsWatch)) > 0 })
	if err := cluster.RestartAPIServer(t.Context()); err != nil {
		t.Fatal(err)
	}
	h.Patch("Service/web", `{status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}`, "status")
	expect(t, (<-done)[0], result.Ready, "address")
}

func TestClosedLogOverridesAReadyStatus(t *testing.T) {
	h, _ := harness.New(t).WithProxy(func(r proxy.Request) proxy.Action {
		if r.Subresource == "log" {
			return proxy.Respond(http.StatusOK, "")
		}
		return nil
	})
	h.Create(harness.Deployment("web"))
	web := targets(h, "Deployment/web")
	delete(web[0].Object.Object, "status")
	w, _ := newWatcher(t, h)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	expect(t, w.Await(ctx, web)[0], result.TimedOut, "")
}

func TestEndOfContext(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.Deployment("web").Does("unready; log warming up"))
	h.Await("Pod/"+podOf(h, "web"), ".status.phase", "Running")
	w, progress := newWatcher(t, h)

	ctx, cancel := context.WithCancel(t.Context())
	done := awaitInBackground(ctx, w, targets(h, "Deployment/web"))
	h.Eventually("the wait", progress.Heard("waiting Deployment/web"))
	cancel()
	expect(t, (<-done)[0], result.Waiting, "")

	ctx, cancel = context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	expect(t, w.Await(ctx, targets(h, "Deployment/web"))[0], result.TimedOut, "warming up")
}

func TestCheckExplainsWithoutWaiting(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.PVC("stuck", ""), harness.ConfigMap("settings"))
	h.Eventually("the PVC's event", func() bool { return len(h.List("Event", "")) > 0 })
	w, _ := newWatcher(t, h)
	got := w.Check(t.Context(), targets(h, "PersistentVolumeClaim/stuck", "ConfigMap/settings"))
	expect(t, got[0], result.Waiting, "FailedBinding: ")
	expect(t, got[1], result.Ready, "")
}

func TestLimitedPermissions(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.PVC("data", h.StorageClass(storagev1.VolumeBindingWaitForFirstConsumer, 0)), unreadyUntilReleased("web"), harness.PVC("stuck", ""))

	editor, _ := newWatcher(t, h.WithRole("edit"))
	expect(t, editor.Await(t.Context(), targets(h, "PersistentVolumeClaim/data"))[0], result.Ready, "first pod")

	restricted, progress := newWatcher(t, h.WithRules(harness.Allow("apps", "deployments")))
	done := awaitInBackground(t.Context(), restricted, targets(h, "Deployment/web"))
	h.Eventually("the wait", progress.Heard("1 of 1 replicas updated"))
	h.Release(podOf(h, "web"))
	expect(t, (<-done)[0], result.Ready, "")
	expect(t, restricted.Await(t.Context(), targets(h, "PersistentVolumeClaim/stuck"))[0], result.Failed, "permission")
}

func TestJobLogsAreCompleteAndUnrepeated(t *testing.T) {
	h, relay := harness.New(t).WithProxy(nil)
	h.Create(harness.Job("migrate").Labels("team=a").PodLabels("app=migrate").Init("prepare", "log ready").Does("count 100; hold; log done; exit 0"))
	w, progress := newWatcher(t, h)
	job := targets(h, "Job/migrate")
	job[0].StreamLogs = true
	done := awaitInBackground(t.Context(), w, job)
	h.Eventually("the first lines", progress.Heard("log 100"))
	relay.CutStreams()
	h.Release(podOf(h, "migrate"))
	expect(t, (<-done)[0], result.Ready, "completed")

	want := []string{"ready"}
	for i := range 100 {
		want = append(want, strconv.Itoa(i+1))
	}
	check.Equal(t, "the log", progress.Lines("log "), append(want, "done"))
}

func TestJobThatExpiredBeforeTheWatch(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.Job("brief").PodLabels("app=brief").Does("hold; exit 0").Merge(`{spec: {ttlSecondsAfterFinished: 0}}`))
	job := targets(h, "Job/brief")
	h.Release(podOf(h, "brief"))
	h.Eventually("its removal", func() bool { return !h.Exists("Job/brief") })
	w, _ := newWatcher(t, h)
	expect(t, w.Await(t.Context(), job)[0], result.Ready, "completed")
}

func TestFailedJobShowsItsLog(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.Job("migrate").Does("log bad schema; exit 4"))
	h.Await("Job/migrate", `.status.conditions[?(@.type=="Failed")].status`, "True")
	w, _ := newWatcher(t, h)
	expect(t, w.Await(t.Context(), targets(h, "Job/migrate"))[0], result.Failed, "bad schema")
	expect(t, w.Check(t.Context(), targets(h, "Job/migrate"))[0], result.Failed, "bad schema")
}
