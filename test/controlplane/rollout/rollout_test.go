// Package rollout_test holds the rollouts that need the simulated node, or a webhook on this machine.
package rollout_test

import (
	"fmt"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestMain(m *testing.M) { harness.Main(m) }

const selector = "branch=a"

func startDeploy(h *harness.H, manifests ...*harness.Manifest) *harness.Process {
	h.Write("stack.yaml", harness.Labelled(selector, manifests...)...)
	return h.Start("deploy", "-f", "stack.yaml", "-l", selector)
}

// awaitRunningPod returns the name of a workload's pod once it runs.
func awaitRunningPod(h *harness.H, app string) (running string) {
	h.Eventually("a running pod of "+app, func() bool {
		for _, name := range h.Names("Pod", "app="+app) {
			if h.Field("Pod/"+name, ".status.phase") == "Running" {
				running = name
			}
		}
		return running != ""
	})
	return running
}

func TestOneFailedPullIsTolerated(t *testing.T) {
	h := harness.New(t)
	startDeploy(h, harness.Deployment("web").Does("fail-pull-once"), harness.Task("migrate").Does("fail-pull-once; exit 0")).
		Wait().Succeeds("cannot pull image")
	h.Expect("Deployment/web", ".status.availableReplicas", "1")
}

const evicted = "status: {phase: Failed, reason: Evicted, message: 'The node was low on resource: memory.'}"

func TestEvictionByTheNodeIsTolerated(t *testing.T) {
	h := harness.New(t)
	running := startDeploy(h, harness.Deployment("web").Does("unready; hold; ready"))
	first := awaitRunningPod(h, "web")
	h.Patch("Pod/"+first, evicted, "status")
	h.Release(awaitRunningPod(h, "web"))
	running.Wait().Succeeds()
	h.Expect("Pod/"+first, ".status.reason", "Evicted")
}

func TestEvictedTaskFails(t *testing.T) {
	h := harness.New(t)
	running := startDeploy(h, harness.Task("migrate").Does("log started; hold; exit 0"), harness.Deployment("web")).WaitFor("| started")
	h.Patch("Pod/migrate", evicted, "status")
	running.Wait().Fails("Pod/migrate failed: Evicted: The node was low on resource")
	h.Absent("Deployment/web")
}

func TestLoadBalancerIsAwaitedUntilItHasAnAddress(t *testing.T) {
	h := harness.New(t)
	running := startDeploy(h, harness.Service("web").Merge("spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false}")).WaitFor("has no address yet")
	h.Patch("Service/web", "status: {loadBalancer: {ingress: [{hostname: web.example.com}]}}", "status")
	running.Wait().Succeeds().Matches(`^address +web\.example\.com$`)
}

func TestManyObjectsShareAFewWatchesAndAreNotPolled(t *testing.T) {
	h := harness.New(t)
	var manifests []*harness.Manifest
	for i := range 12 {
		name := fmt.Sprint("app-", i)
		manifests = append(manifests, harness.Deployment(name), harness.Service(name), harness.ConfigMap(name), harness.StatefulSet("db-"+name))
	}
	watched, requests := h.WithProxy(nil)
	startDeploy(watched, manifests...).Wait().Succeeds()

	// A watch is renewed each minute, which a busy machine may reach.
	distinct := map[string]bool{}
	for _, watch := range requests.Requests(proxy.Request.IsWatch) {
		distinct[watch.Resource+" "+watch.Query.Get("labelSelector")+" "+watch.Query.Get("fieldSelector")] = true
	}
	if len(distinct) == 0 || len(distinct) > 5 {
		t.Errorf("want a watch each for Deployments, StatefulSets, ReplicaSets, pods and events at most: %v", distinct)
	}
	reads := requests.Requests(func(r proxy.Request) bool {
		return r.Method == "GET" && !r.IsWatch() && r.Subresource == "" && (r.Resource == "deployments" || r.Resource == "statefulsets" || r.Resource == "pods")
	})
	if len(reads) > 11 {
		t.Errorf("want each kind read once for the plan, once for other stacks, once for the wait and once at its end: %v", reads)
	}
	if logs := requests.Requests(func(r proxy.Request) bool { return r.Subresource == "log" }); len(logs) > 24 {
		t.Errorf("want one log followed at most for each workload with no probe: %v", logs)
	}
}
