package apply

import (
	"context"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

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
// `clusterIP: None`, and may drop the connection when that is added. A Service that is headless although
// neither template says so is left as it is, unless an edit may hide that the earlier one did.
func changesHeadless(c *Change, original map[string]any, hiddenEdits bool) bool {
	if c.Kind.GroupKind() != kube.Service || isExternalName(c.Live.Object) || isExternalName(c.desired.Object) {
		return false
	}
	wanted := isHeadless(c.desired.Object)
	return wanted != isHeadless(c.Live.Object) && (wanted || hiddenEdits || isHeadless(original))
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

// planIPFamilyPolicy finds out whether an update has to spell out the default.
func (m *merge) planIPFamilyPolicy(c *Change, hiddenEdits bool) {
	if c.Kind.GroupKind() != kube.Service || kube.StringAt(c.desired.Object, "spec", "ipFamilyPolicy") != "" {
		return
	}
	now, wanted := kube.StringAt(c.Live.Object, "spec", "ipFamilyPolicy"), ipFamilyPolicyOf(c.desired.Object)
	switch {
	case now == "" || now == wanted:
	case now == ipFamilyPolicyOf(m.original) || slices.ContainsFunc(m.reverted(), isIPFamilyPolicy):
		m.ipFamilyPolicy = wanted
	case hiddenEdits && slices.ContainsFunc(m.extras, func(e extra) bool { return isIPFamilyPolicy(e) && e.author <= byEarlierApply }):
		m.ipFamilyPolicy, m.policyInDoubt = wanted, true
	}
}

func isIPFamilyPolicy(e extra) bool { return e.path.String() == "spec.ipFamilyPolicy" }

// keepWebhooksPolicy leaves a Service the ipFamilyPolicy that is in doubt, unless a dry run shows that a first deploy would get another.
func (a *Applier) keepWebhooksPolicy(ctx context.Context, c *Change) error {
	if !c.merge.policyInDoubt {
		return nil
	}
	fresh, err := a.tryAsNew(ctx, c, c.desired.Object)
	if err != nil {
		c.warnOfUnchecked(filter(c.merge.extras, isIPFamilyPolicy), err)
	}
	if err != nil || ipFamilyPolicyOf(fresh.Object) == ipFamilyPolicyOf(c.Live.Object) {
		c.merge = new(*c.merge)
		c.merge.ipFamilyPolicy = ""
	}
	return unanswered(err)
}

// keepClusterIP asks for a replaced Service's old address, unless its template says otherwise.
func keepClusterIP(desired, live *unstructured.Unstructured) {
	ip := kube.StringAt(live.Object, "spec", "clusterIP")
	if kube.KindOf(live) == kube.Service && ip != "" && ip != corev1.ClusterIPNone &&
		kube.StringAt(desired.Object, "spec", "clusterIP") == "" && !isExternalName(desired.Object) {
		kube.SetAt(desired.Object, ip, "spec", "clusterIP")
	}
}

// withoutOwnAllocations leaves out of a Service's dry run the ports and addresses that the old Service
// still holds. The server allocates before it validates, so that clash would hide any real fault.
func withoutOwnAllocations(body []byte, old *unstructured.Unstructured) []byte {
	var service map[string]any
	if utiljson.Unmarshal(body, &service) != nil {
		return body
	}
	spec, held := kube.MapAt(service, "spec"), kube.MapAt(old.Object, "spec")
	for _, field := range []string{"clusterIP", "clusterIPs", "healthCheckNodePort"} {
		if reflect.DeepEqual(spec[field], held[field]) && held["clusterIP"] != corev1.ClusterIPNone {
			delete(spec, field)
		}
	}
	for _, port := range kube.ItemsAt(spec, "ports") {
		if slices.ContainsFunc(kube.ItemsAt(held, "ports"), func(own map[string]any) bool { return reflect.DeepEqual(own["nodePort"], port["nodePort"]) }) {
			delete(port, "nodePort")
		}
	}
	body, _ = utiljson.Marshal(service) // it was JSON a moment ago
	return body
}
