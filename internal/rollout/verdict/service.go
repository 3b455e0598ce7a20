package verdict

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kdeploy/kdeploy/internal/stack"
)

func service(s *corev1.Service, _ Subject, view View) Verdict {
	selector := s.Spec.Selector
	switch {
	case s.Spec.Type == corev1.ServiceTypeLoadBalancer && len(s.Status.LoadBalancer.Ingress) == 0:
		return waiting("its load balancer has no address yet")
	case s.Spec.Type == corev1.ServiceTypeLoadBalancer:
		return ready("its load balancer has an address")
	case s.Spec.Type == corev1.ServiceTypeExternalName || len(selector) == 0 || stack.SkipEndpointValidation.Of(s) == "true":
		return ready("needs no pods")
	}
	// The workload's own verdict speaks for its pods.
	if peer := view.Peer(selector); peer != nil {
		return ready("selects the pods of %s/%s", peer.GetKind(), peer.GetName())
	}
	pods, loading := view.SelectedPods(selector)
	if live := tally(pods, isLive); live > 0 {
		return ready("selects %s", count(live, "pod"))
	}
	if !loading {
		for _, other := range view.Workloads(selector) {
			desired, _, _ := unstructured.NestedInt64(other.Object, "spec", "replicas")
			running, _, _ := unstructured.NestedInt64(other.Object, "status", "replicas")
			if desired == 0 || running > 0 {
				return ready("selects the pods of %s/%s", other.GetKind(), other.GetName())
			}
		}
	}
	verdict := waiting("no pod is known to match its selector %s", labels.Set(selector))
	verdict.Notes = []string{`correct spec.selector, or annotate it kdeploy/skip-endpoint-validation: "true" if its pods come later`}
	return verdict
}
