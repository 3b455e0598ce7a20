package rollout_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestServiceIsNotVerifiedByWhatWillBePruned(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		old         *harness.Manifest
		ref, expose string
	}{
		"Deployment":     {harness.Deployment("web"), "Deployment/web", "ClusterIP"},
		"scaled to zero": {harness.Deployment("web").Replicas(0), "Deployment/web", "ClusterIP"},
		"DaemonSet":      {harness.DaemonSet("web"), "DaemonSet/web", "ClusterIP"},
		"load balancer":  {harness.Deployment("web"), "Deployment/web", "LoadBalancer"},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			service := func() *harness.Manifest {
				return harness.Service("web").Annotations(shortTimeout).Merge("spec: {type: " + test.expose + "}")
			}
			write(h, test.old, service())
			running := startDeploy(h)
			if test.expose == "LoadBalancer" {
				h.Await("Service/web", ".spec.type", test.expose)
				h.Patch("Service/web", "status: {loadBalancer: {ingress: [{hostname: web.example}]}}", "status")
			}
			running.Wait().Succeeds()

			renamed := harness.Deployment("web2").Replicas(0)
			write(h, renamed, service())
			expect(t, deploy(h).TimesOut(), "Service/web", result.TimedOut, "matches only the pods of "+test.ref+", which this deploy would prune")
			h.Present(test.ref)

			write(h, renamed, service().Merge("spec: {selector: {app: web2}}"))
			deploy(h).Succeeds().Did(result.Pruned, test.ref)
			h.Absent(test.ref)
		})
	}
}
