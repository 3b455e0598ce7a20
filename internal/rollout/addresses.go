package rollout

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/result"
)

// Addresses lists where the objects can be reached. waited says that time has passed since they were read, so
// a LoadBalancer Service that had no address is read again.
func (w Watcher) Addresses(ctx context.Context, objects []cluster.Object, waited bool) []string {
	var all []string
	for _, object := range objects {
		addresses := addressesOf(object.Whole())
		if waited && isLoadBalancer(object.Whole()) && len(addresses) == 0 {
			fresh, err := w.Cluster.Find(ctx, object.Kind, object.GetName())
			if result.WarnIf(w.Progress, err); fresh != nil {
				addresses = addressesOf(fresh)
			}
		}
		all = append(all, addresses...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// addressesOf lists where an Ingress, a route or a LoadBalancer Service can be reached.
func addressesOf(object *unstructured.Unstructured) []string {
	var addresses []string
	add := func(address string) {
		if address != "" && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	switch kube.KindOf(object) {
	case kube.Service:
		if !isLoadBalancer(object) {
			return nil
		}
		service, err := kube.Typed[corev1.Service](object)
		if err != nil {
			return nil
		}
		for _, balancer := range service.Status.LoadBalancer.Ingress {
			add(cmp.Or(balancer.Hostname, balancer.IP))
		}
	case kube.Ingress:
		ingress, err := kube.Typed[networkingv1.Ingress](object)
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
	default:
		for _, address := range routeAddresses(object) {
			add(address)
		}
	}
	return addresses
}

func isLoadBalancer(service *unstructured.Unstructured) bool {
	return kube.StringAt(service.Object, "spec", "type") == string(corev1.ServiceTypeLoadBalancer)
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
