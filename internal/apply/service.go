package apply

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// When an update of a Service leaves one of these fields out, the server copies it from the old object. So a
// dry run cannot tell whether it is derived, and removing it from the template does not remove it.
var carriedOver = []string{"clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "nodePort", "healthCheckNodePort"}

func isHeadless(service map[string]any) bool {
	spec := kube.MapAt(service, "spec")
	addresses, _ := spec["clusterIPs"].([]any)
	return spec["clusterIP"] == corev1.ClusterIPNone || slices.Contains(addresses, any(corev1.ClusterIPNone))
}

func isExternalName(service map[string]any) bool {
	return kube.StringAt(service, "spec", "type") == string(corev1.ServiceTypeExternalName)
}

// changesHeadless reports a change that the server cannot be left to refuse. It ignores the removal of
// `clusterIP: None`, and may drop the connection when that is added.
func changesHeadless(c *Change, original map[string]any) bool {
	if c.Kind.GroupKind() != kube.Service || isExternalName(c.Live.Object) || isExternalName(c.desired.Object) {
		return false
	}
	wanted := isHeadless(c.desired.Object)
	return wanted != isHeadless(c.Live.Object) && (wanted || isHeadless(original))
}

// ipFamilyPolicyOf is the policy that a new Service gets.
func ipFamilyPolicyOf(service map[string]any) string {
	switch policy := kube.StringAt(service, "spec", "ipFamilyPolicy"); {
	case policy != "" || isExternalName(service):
		return policy
	case isHeadless(service) && len(kube.MapAt(service, "spec", "selector")) == 0:
		return string(corev1.IPFamilyPolicyRequireDualStack)
	}
	return string(corev1.IPFamilyPolicySingleStack)
}

// newIPFamilyPolicy is the default that an update has to spell out, or "".
func newIPFamilyPolicy(c *Change) string {
	if c.Kind.GroupKind() != kube.Service || kube.StringAt(c.desired.Object, "spec", "ipFamilyPolicy") != "" {
		return ""
	}
	now, wanted := kube.StringAt(c.Live.Object, "spec", "ipFamilyPolicy"), ipFamilyPolicyOf(c.desired.Object)
	reverted := slices.ContainsFunc(c.merge.reverted(), func(e extra) bool { return e.path.String() == "spec.ipFamilyPolicy" })
	if now == "" || now == wanted || now != ipFamilyPolicyOf(c.merge.original) && !reverted {
		return ""
	}
	return wanted
}
