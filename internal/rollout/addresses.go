package rollout

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/workload"
)

// Addresses lists where an Ingress or a LoadBalancer Service can be reached.
func Addresses(object *unstructured.Unstructured) []string {
	var addresses []string
	add := func(address string) {
		if address != "" && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	switch workload.KindOf(object) {
	case workload.Service:
		if kind, _, _ := unstructured.NestedString(object.Object, "spec", "type"); kind != string(corev1.ServiceTypeLoadBalancer) {
			return nil
		}
		service, err := workload.Typed[corev1.Service](object)
		if err != nil {
			return nil
		}
		for _, balancer := range service.Status.LoadBalancer.Ingress {
			add(cmp.Or(balancer.Hostname, balancer.IP))
		}
	case schema.GroupKind{Group: networkingv1.GroupName, Kind: "Ingress"}:
		ingress, err := workload.Typed[networkingv1.Ingress](object)
		if err != nil {
			return nil
		}
		for _, rule := range ingress.Spec.Rules {
			if rule.Host != "" {
				add(scheme(ingress, rule.Host) + "://" + rule.Host)
			}
		}
		for _, balancer := range ingress.Status.LoadBalancer.Ingress {
			add(cmp.Or(balancer.Hostname, balancer.IP))
		}
	}
	return addresses
}

func scheme(ingress *networkingv1.Ingress, host string) string {
	_, domain, _ := strings.Cut(host, ".")
	for _, tls := range ingress.Spec.TLS {
		if len(tls.Hosts) == 0 || slices.Contains(tls.Hosts, host) || slices.Contains(tls.Hosts, "*."+domain) {
			return "https"
		}
	}
	return "http"
}
