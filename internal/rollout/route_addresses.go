package rollout

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// routeAddresses lists where a custom kind that does an Ingress's job can be reached. Some may be empty.
func routeAddresses(object *unstructured.Unstructured) (addresses []string) {
	spec, status := kube.MapAt(object.Object, "spec"), kube.MapAt(object.Object, "status")
	hostnames, _, _ := unstructured.NestedStringSlice(spec, "hostnames")
	switch kube.KindOf(object).String() {
	case "HTTPRoute.gateway.networking.k8s.io":
		return urls(slices.ContainsFunc(kube.ItemsAt(spec, "parentRefs"), namesHTTPSListener), hostnames...)
	case "GRPCRoute.gateway.networking.k8s.io", "TLSRoute.gateway.networking.k8s.io":
		return hostnames
	case "Gateway.gateway.networking.k8s.io":
		for _, address := range kube.ItemsAt(status, "addresses") {
			addresses = append(addresses, kube.StringAt(address, "value"))
		}
	case "Route.route.openshift.io":
		hosts := []string{kube.StringAt(spec, "host")}
		for _, router := range kube.ItemsAt(status, "ingress") {
			hosts = append(hosts, kube.StringAt(router, "host"))
		}
		return urls(spec["tls"] != nil, hosts...)
	case "HTTPProxy.projectcontour.io":
		return urls(kube.MapAt(spec, "virtualhost", "tls") != nil, kube.StringAt(spec, "virtualhost", "fqdn"))
	case "Service.serving.knative.dev":
		return []string{kube.StringAt(status, "url")}
	}
	return addresses
}

// namesHTTPSListener goes by the reference alone, as the Gateway is usually in a namespace that the user cannot read.
func namesHTTPSListener(parent map[string]any) bool {
	section := kube.StringAt(parent, "sectionName")
	return parent["port"] == int64(443) || strings.Contains(section, "https") || section == "websecure"
}

func urls(secure bool, hosts ...string) (all []string) {
	prefix := "http://"
	if secure {
		prefix = "https://"
	}
	for _, host := range hosts {
		if host != "" {
			all = append(all, prefix+host)
		}
	}
	return all
}
