package rollout

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	var object unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return &object
}

func TestAddresses(t *testing.T) {
	const balanced = `status: {loadBalancer: {ingress: [{ip: 192.0.2.1}, {hostname: lb.example.com}]}}`
	for text, want := range map[string][]string{
		`{apiVersion: v1, kind: Service, spec: {type: LoadBalancer}, ` + balanced + `}`:             {"192.0.2.1", "lb.example.com"},
		`{apiVersion: example.com/v1, kind: Service, spec: {type: LoadBalancer}, ` + balanced + `}`: nil,
		`{apiVersion: networking.k8s.io/v1, kind: Ingress, ` + balanced + `, spec: {tls: [{hosts: ["*.example.com"]}],
			rules: [{host: a.example.com}, {host: a.example.com}, {host: b.example.org}, {}]}}`: {
			"https://a.example.com", "http://b.example.org", "192.0.2.1", "lb.example.com"},
		`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, spec: {hostnames: [a.test, b.test]}}`:                        {"http://a.test", "http://b.test"},
		`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, spec: {hostnames: [a.test], parentRefs: [{port: 443}]}}`:     {"https://a.test"},
		`{apiVersion: gateway.networking.k8s.io/v1, kind: GRPCRoute, spec: {hostnames: [a.test]}}`:                                {"a.test"},
		`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, status: {addresses: [{value: 192.0.2.1}]}}`:                    {"192.0.2.1"},
		`{apiVersion: route.openshift.io/v1, kind: Route, spec: {tls: {termination: edge}}, status: {ingress: [{host: a.test}]}}`: {"https://a.test"},
		`{apiVersion: projectcontour.io/v1, kind: HTTPProxy, spec: {virtualhost: {fqdn: a.test}}}`:                                {"http://a.test"},
		`{apiVersion: projectcontour.io/v1, kind: HTTPProxy, spec: {}}`:                                                           nil,
		`{apiVersion: serving.knative.dev/v1, kind: Service, status: {url: "https://a.test"}}`:                                    {"https://a.test"},
	} {
		if diff := cmp.Diff(want, addressesOf(parse(t, text))); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
	}
}
