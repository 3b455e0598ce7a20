package rollout_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

// The cluster is private because these CRDs have their operators' groups, which tests cannot share.
func TestKnownKinds(t *testing.T) {
	h, _ := harness.NewPrivate(t)
	routes, sealed := harness.CRD{Group: "gateway.networking.k8s.io", Kind: "HTTPRoute"}, harness.CRD{Group: "bitnami.com", Kind: "SealedSecret"}
	h.Create(routes.Manifest().Merge(annotated("api-approved.kubernetes.io", "unapproved, for tests")), sealed.Manifest())
	for _, crd := range []harness.CRD{routes, sealed} {
		h.Eventually("discovery of "+crd.Name(), func() bool {
			return h.Client.Discovery().RESTClient().Get().AbsPath("/apis", crd.Group, "v1").Do(t.Context()).Error() == nil
		})
	}

	// A route waits for its Service, so it must not hold back the wave that writes it.
	route := routes.Instance("web").Annotations("kdeploy/predeployed=true").Merge("spec: {hostnames: [a.example.com], parentRefs: [{name: edge}]}")
	write(h, route, harness.Service("web").Annotations("kdeploy/skip-endpoint-validation=true"))
	running := startDeploy(h).WaitFor("edge has not reported on it")
	h.Present("Service/web")
	resolved := func(status string) {
		h.Patch(routes.Ref("web"), `status: {parents: [{parentRef: {name: edge}, conditions: [
			{type: Accepted, status: "True", observedGeneration: 1}, {type: ResolvedRefs, status: "`+status+`", observedGeneration: 1}]}]}`, "status")
	}
	resolved("False")
	running.WaitFor("ResolvedRefs is False")
	resolved("True")
	expectSame(t, "the addresses", running.Wait().Succeeds().Result().Addresses, "http://a.example.com")

	// With no operator the deploy does not succeed, and prunes nothing, unless it was told not to wait.
	write(h, sealed.Instance("api").Annotations("kdeploy/instance-timeout=1s"))
	expect(t, deploy(h).TimesOut(), "SealedSecret/api", result.TimedOut, "no controller has reported", "operator is running")
	h.Present("Service/web")
	deploy(h, "--no-verify-result").Succeeds()

	write(h, sealed.Instance("api"))
	reportStatus(h, sealed.Ref("api"), 1, "conditions: [{type: Synced, status: 'False', message: no key could decrypt}]")
	expect(t, deploy(h).Fails(), "SealedSecret/api", result.Failed, "no key could decrypt")
	h.Run("status", "-l", selector).Fails("no key could decrypt")
}
