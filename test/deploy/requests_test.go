package deploy_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func appStack(apps int, level string) (all objects) {
	for i := range apps {
		name := fmt.Sprint("app-", i)
		all = append(all, harness.ConfigMap(name, "level="+level), harness.Service(name), scaledToZero(name).Env("LEVEL="+level))
	}
	return all
}

// freshLists counts, by resource, the lists for which the server has to bring its cache up to date.
func freshLists(p *proxy.Proxy, resources ...string) (counts []int) {
	for _, resource := range resources {
		counts = append(counts, len(p.Requests(proxy.Request.IsList, func(r proxy.Request) bool {
			return r.Resource == resource && !r.Query.Has("resourceVersion")
		})))
	}
	return counts
}

func TestKindIsListedFreshOnlyForThePlanAndThePrune(t *testing.T) {
	h := harness.New(t)
	deploy(h, appStack(3, "1")).Succeeds()
	watched, p := h.WithProxy(nil)
	deploy(watched, appStack(3, "1")).Succeeds()
	check.Equal(t, "fresh lists of an unchanged deploy", freshLists(p, "configmaps", "deployments", "horizontalpodautoscalers"), []int{1, 1, 1})

	p.Forget()
	// --no-verify-result keeps the count exact: a slow rollout would add reads.
	deploy(watched, appStack(2, "2"), "--no-verify-result").Succeeds().Did(result.Pruned, "ConfigMap/app-2", "Service/app-2", "Deployment/app-2")
	h.Absent("ConfigMap/app-2")
	check.Equal(t, "fresh lists of a change and a prune", freshLists(p, "configmaps", "services", "deployments", "pods"), []int{2, 2, 2, 2})
}

func TestFirstDeployListsWhileItTakesTheLock(t *testing.T) {
	h := harness.New(t)
	h.Write("app.yaml", objects{placeholder()}.labelled(ours)...)
	// firstDeploy blocks the creation of the Lease until ConfigMaps have been listed and meanwhile() has returned.
	firstDeploy := func(meanwhile func()) *proxy.Proxy {
		goOn := make(chan struct{})
		held, p := h.WithProxy(proxy.When(func(r proxy.Request) bool { return r.Method == http.MethodPost && r.Resource == "leases" }, proxy.Block(goOn)))
		running := held.Start("deploy", "-f", "app.yaml", "-l", ours, "-o", "json", searchUsed)
		h.Eventually("the list", func() bool {
			return len(p.Requests(func(r proxy.Request) bool { return r.Resource == "configmaps" && r.Status == http.StatusOK })) > 0
		})
		meanwhile()
		close(goOn)
		running.Wait().Succeeds().Did(result.Created, "ConfigMap/placeholder")
		h.Present("ConfigMap/placeholder")
		return p
	}
	check.Equal(t, "lists", freshLists(firstDeploy(func() {}), "configmaps"), []int{1})

	// An object that was listed before the lock may have been destroyed since.
	h.Delete(leaseOf(ours))
	firstDeploy(func() { h.Delete("ConfigMap/placeholder") })
}

func TestPrunesListsAreTheLastLookAtTheStack(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.ConfigMap("needed"), harness.ConfigMap("old")}).Succeeds()
	watched, p := h.WithProxy(nil)
	deployAndWait := func(workload string, meanwhile func()) *harness.Output {
		h.Write("app.yaml", objects{harness.ConfigMap("needed"), harness.Deployment(workload).Does("unready; hold; ready")}.labelled(ours)...)
		running := watched.Start("deploy", "-f", "app.yaml", "-l", ours).WaitFor("Deployment/" + workload + ": ")
		h.Eventually("the pod", func() bool { return len(h.Names("Pod", "app="+workload)) == 1 })
		meanwhile()
		h.Release(h.Names("Pod", "app="+workload)[0])
		return running.Wait()
	}
	deployAndWait("first", p.Forget).Succeeds()
	h.Absent("ConfigMap/old")
	p.ExpectNone(t, "reads of what the lists showed", func(r proxy.Request) bool {
		return r.Method == http.MethodGet && r.Resource == "configmaps" && (r.Name != "" || r.Query.Has("labelSelector"))
	})

	deployAndWait("second", func() { h.Delete("ConfigMap/needed") }).Fails("ConfigMap/needed", "deleted or replaced during the wait")
	h.Present("Deployment/first")
}
