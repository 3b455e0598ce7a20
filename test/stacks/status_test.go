package stacks_test

import (
	"syscall"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestStatusShowsHealthAndAddresses(t *testing.T) {
	h := harness.New(t)
	deployOne(h, "app=shop,branch=a", "narrower")
	args := stackOf(h, "branch=a", harness.Deployment("web"), harness.Service("web").Merge("spec: {type: LoadBalancer, loadBalancerClass: example.com/by-hand}"),
		harness.Object("networking.k8s.io/v1", "Ingress", "web").Merge(`
spec:
  rules: [{host: a.example.com}]
  defaultBackend: {service: {name: web, port: {number: 80}}}`))
	h.Run("deploy", with(args, "--no-verify-result", "--labels", "team=x", "--current-sha", "abc123")...).Succeeds()
	h.Patch("Service/web", "status: {loadBalancer: {ingress: [{ip: 192.0.2.7}]}}", "status")

	res := h.Run("status", inJSON("-l", "branch=a", "--wait")...).Succeeds().Did("", "Deployment/web", "Ingress/web", "Service/web").Result()
	check.Equal(t, "labels", res.Labels, map[string]string{"branch": "a", "team": "x"})
	check.Equal(t, "the number of addresses", len(res.Addresses), 2)
	watched, p := h.WithProxy(nil)
	watched.Run("status", "-l", "branch=a").Succeeds("192.0.2.7", "a.example.com", "revision abc123").Matches(`ready +Deployment/web`)
	p.ExpectNone(t, "writes", proxy.Request.IsWrite)
}

func TestStatusSucceedsOnlyOnceHealthy(t *testing.T) {
	h := harness.New(t)
	h.Run("deploy", with(stackOf(h, "branch=a", harness.StatefulSet("db").Does("unready; hold; ready")), "--no-verify-result")...).Succeeds()

	check.Equal(t, "status", h.Run("status", inJSON("-l", "branch=a")...).Fails().Resource("StatefulSet/db").Status, result.Waiting)
	h.Run("status", "-l", "branch=a", "--wait", "--global-timeout", "2s").TimesOut()
	waiting := pauseAt(h, proxy.Request.IsWatch, "status", inJSON("-l", "branch=a", "--wait")...)
	waiting.resume()
	h.Release("db-0")
	check.Equal(t, "status", waiting.Wait().Succeeds().Resource("StatefulSet/db").Status, result.Ready)
}

func TestStatusExplainsAFailure(t *testing.T) {
	h := harness.New(t)
	h.Run("deploy", with(stackOf(h, "branch=a", harness.Job("import").Does("log no such table; exit 3")), "--no-verify-result")...).Succeeds()

	h.Run("status", "-l", "branch=a", "--wait").Fails("Job/import", "no such table")
	check.Equal(t, "status", h.Run("status", inJSON("-l", "branch=a")...).Fails().Resource("Job/import").Status, result.Failed)
}

func TestAbsentStackIsNotHealthy(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.ConfigMap("never-applied").Labels("branch=a"))
	h.Run("status", "-l", "branch=a", "--wait").Fails("stack branch=a has no objects", "kdeploy list")
	h.Run("status").Fails("--selector")
}

func TestStatusOfAHalfAppliedStackIsAFailure(t *testing.T) {
	h := harness.New(t)
	args := stackOf(h, "branch=a", harness.ConfigMap("settings"), harness.Deployment("web").Replicas(0))
	deploying := pauseAt(h, writeTo("deployments"), "deploy", args...)

	h.Run("status", "-l", "branch=a").Fails("has not finished")
	waiting := h.Start("status", "-l", "branch=a", "--wait").WaitFor("locked by")
	deploying.resume()
	waiting.Wait().Succeeds("Deployment/web")
}

func TestStatusFailsUntilADeployHasAppliedEverything(t *testing.T) {
	h := harness.New(t)
	args := stackOf(h, "branch=a", harness.ConfigMap("settings"), harness.Secret("api"), harness.Deployment("web").Replicas(0))
	first := pauseAt(h, writeTo("secrets"), "deploy", args...)
	h.Eventually("the ConfigMap", func() bool { return h.Exists("ConfigMap/settings") })
	first.Signal(syscall.SIGTERM).Wait().Fails()
	h.Absent("Deployment/web")

	h.Run("status", "-l", "branch=a").Fails("stopped halfway")
	h.Run("deploy", stackOf(h, "branch=a", harness.Deployment("web").Replicas(-1))...).Fails()
	h.Run("status", "-l", "branch=a").Fails("stopped halfway")
	h.Run("deploy", args...).Succeeds()
	h.Run("status", "-l", "branch=a").Succeeds()
}

func TestStatusMissesWhatWasDeletedByHand(t *testing.T) {
	h := harness.New(t)
	args := stackOf(h, "branch=a", harness.Deployment("web").Replicas(0).Annotations("kdeploy/restart=true"), harness.Service("web"), harness.Task("migrate").Does("exit 0"))
	h.Run("deploy", args...).Succeeds()
	h.Run("restart", "-l", "branch=a").Succeeds()
	h.Delete("Pod/migrate")
	h.Run("status", "-l", "branch=a").Succeeds()

	h.Delete("Service/web")
	h.Run("status", "-l", "branch=a").Fails("lacks what its last deploy left: Service/web")
	h.Run("deploy", args...).Succeeds()
	h.Run("status", "-l", "branch=a").Succeeds()
}
