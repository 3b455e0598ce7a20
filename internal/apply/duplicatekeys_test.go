package apply

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kdeploy/kdeploy/internal/kube"
)

func TestAmbiguousLists(t *testing.T) {
	for _, c := range []struct {
		spec      string
		ambiguous bool
		repeated  string
	}{
		{"containers: [{env: [{name: A}]}, {env: [{name: A}]}]", false, ""},
		{"initContainers: [{env: [{name: A, value: x}, {name: A}]}]", true, "the name A"},
		{"containers: [{ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}]}]", true, ""},
		{"containers: [{ports: [{containerPort: 53, protocol: TCP}, {containerPort: 53}]}]", true, "the containerPort 53"},
		{"topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: A}, {topologyKey: zone, whenUnsatisfiable: B}]", true, ""},
		{"hostAliases: [{ip: 192.0.2.1}, {ip: 192.0.2.1}]", true, "the ip 192.0.2.1"},
	} {
		text := "spec: {" + c.spec + "}"
		pod := parse(t, text)
		if got := hasDuplicateKeys(kube.Pod, pod); got != c.ambiguous {
			t.Errorf("%s: ambiguous is %t", c.spec, got)
		}
		if got := repeatedItem(kube.Pod, pod); got != c.repeated {
			t.Errorf("%s: repeats %q, want %q", c.spec, got, c.repeated)
		}
		keys := makeKeysUnique(kube.Pod, pod)
		if hasDuplicateKeys(kube.Pod, pod) {
			t.Errorf("%s: the placeholder keys repeat", c.spec)
		}
		keys.restore(kube.Pod, pod)
		if diff := cmp.Diff(parse(t, text), pod); diff != "" {
			t.Errorf("%s: restoring the keys left a difference:\n%s", c.spec, diff)
		}
	}
}
