package kube

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/test/support/check"
)

func fromYAML(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	var object unstructured.Unstructured
	check.NoError(t, yaml.Unmarshal([]byte(text), &object))
	return &object
}

func TestPodSelectorsAreReadAndNarrowedInPlace(t *testing.T) {
	policy := fromYAML(t, `
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
spec:
  ingress:
  - from:
    - podSelector: {matchExpressions: [{key: app, operator: In, values: [web]}]}
    - {podSelector: {matchLabels: {app: proxy}}, namespaceSelector: {}}
    - {podSelector: {matchLabels: {app: dns}}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}
    - ipBlock: {cidr: 10.0.0.0/8}`)
	for _, selector := range PodSelectors(policy) {
		selector.Narrow(map[string]string{"branch": "a"})
	}
	var got []string
	for _, selector := range PodSelectors(policy) {
		here, elsewhere := selector.Scope("staging")
		got = append(got, fmt.Sprintf("%s %s: %s, %t %t", selector.Sort, PathString(selector.Path), selector.Selector(), here, elsewhere))
	}
	check.Equal(t, "selectors", got, []string{
		"network policy spec.podSelector: branch=a, true false",
		"network policy peer spec.ingress[0].from[0].podSelector: app in (web),branch=a, true false",
		"network policy peer spec.ingress[0].from[1].podSelector: app=proxy,branch=a, true true",
		"network policy peer spec.ingress[0].from[2].podSelector: app=dns,branch=a, false true",
	})
	check.Equal(t, "those of a Service that selects nothing", len(PodSelectors(fromYAML(t, `{apiVersion: v1, kind: Service, spec: {selector: {}}}`))), 0)
}

func TestACustomKindMakesPodsOnlyWithAPodTemplate(t *testing.T) {
	labels, makesPods := PodLabels(fromYAML(t, `{apiVersion: a.io/v1, kind: A, spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a}]}}}}`))
	check.Equal(t, "a workload", fmt.Sprint(labels, makesPods), "map[app:a] true")
	_, makesPods = PodLabels(fromYAML(t, `{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, spec: {template: {metadata: {labels: {app: a}}}}}`))
	check.Equal(t, "a SealedSecret makes pods", makesPods, false)
}

func TestRoutesListEachHostAndPath(t *testing.T) {
	var got []string
	for _, text := range []string{
		`{apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {rules: [{host: a.io, http: {paths: [{path: /x}, {}]}}, {http: {paths: [{path: /y}]}}]}}`,
		`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, spec: {parentRefs: [{name: g, namespace: edge}], hostnames: [b.io], rules: [{}, {matches: [{path: {value: /z}, method: GET}]}]}}`,
		`{apiVersion: gateway.networking.k8s.io/v1, kind: GRPCRoute, spec: {parentRefs: [{name: g}], rules: [{matches: [{method: {service: s, method: m}}]}]}}`,
		`{apiVersion: route.openshift.io/v1, kind: Route, spec: {host: c.io}}`,
		`{apiVersion: route.openshift.io/v1, kind: Route, spec: {path: /own-host}}`,
	} {
		for _, route := range Routes(fromYAML(t, text)) {
			got = append(got, fmt.Sprintf("%s%s %s %t", route.Host, route.Path, route.Parent, route.Conditional))
		}
	}
	check.Equal(t, "routes", got, []string{
		"a.io/x  false", "a.io/  false", "/y  false", "b.io/ Gateway/edge/g false", "b.io/z Gateway/edge/g true", "/s/m Gateway/g false", "c.io/  false",
	})
}

func TestWhatIsNoReasonToKeepAnObjectIsNotRequired(t *testing.T) {
	for _, text := range []string{
		`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, subjects: [{kind: ServiceAccount, name: a}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, rules: [{apiGroups: [""], resources: [secrets], resourceNames: [a]}]}`,
		`{apiVersion: cert-manager.io/v1, kind: Certificate, spec: {secretName: a}}`,
		`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {annotations: {cert-manager.io/cluster-issuer: x}}, spec: {tls: [{secretName: a}]}}`,
		`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, spec: {rules: [{backendRefs: [{name: a, namespace: other}]}]}}`,
	} {
		object := fromYAML(t, text)
		check.Equal(t, object.GetKind()+"'s references", len(References(object)), 1)
		check.Equal(t, object.GetKind()+"'s requirements", Requires(object), nil)
	}
	check.Equal(t, "a Deployment can be required", IsReferable(Deployment), false)
	check.Equal(t, "a RoleBinding can require a ServiceAccount", MayRefer(RoleBinding, sets.New(ServiceAccount)), false)
	check.Equal(t, "the needs of a volume that a volumeClaimTemplate replaces", Requires(fromYAML(t, `
apiVersion: apps/v1
kind: StatefulSet
spec:
  template: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: b, persistentVolumeClaim: {claimName: b}}]}}
  volumeClaimTemplates: [{metadata: {name: data}}]`)), []Name{{PVC, "b"}})
}
