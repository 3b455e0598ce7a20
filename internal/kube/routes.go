package kube

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Route is a host and a path that an object serves.
type Route struct {
	Host   string // "" for any host; it may start with "*."
	Path   string // "/" for all; for gRPC, /SERVICE/METHOD
	Parent string // the Gateway or Service that it attaches to, as Kind/name or Kind/namespace/name; "" for other kinds

	// Conditional says that it takes only the requests with certain headers, query parameters or methods, or a
	// canary's share of them, so another object may well serve the same host and path.
	Conditional bool
	At          []string // the path of the host's field, or of where that would be
}

// Routes lists what an Ingress, HTTPRoute, GRPCRoute or OpenShift Route serves.
func Routes(object *unstructured.Unstructured) (routes []Route) {
	spec := Block{Path: []string{"spec"}, Fields: MapAt(object.Object, "spec")}
	switch KindOf(object) {
	case Ingress:
		canary := StringAt(object.Object, "metadata", "annotations", "nginx.ingress.kubernetes.io/canary") == "true"
		rules := spec.Blocks("rules[]")
		if len(rules) == 0 && spec.Fields["defaultBackend"] != nil {
			return []Route{{Path: "/", Conditional: canary, At: []string{"spec", "defaultBackend"}}}
		}
		for _, rule := range rules {
			for _, path := range orOneEmpty(rule.Blocks("http.paths[]")) {
				routes = append(routes, Route{
					Host: StringAt(rule.Fields, "host"), Path: cmp.Or(StringAt(path.Fields, "path"), "/"), Conditional: canary, At: append(rule.Path, "host"),
				})
			}
		}
	case HTTPRoute, GRPCRoute:
		return gatewayRoutes(spec, object.GetNamespace())
	case OpenShiftRoute:
		// One with no host gets a host of its own from the router.
		for _, host := range spec.Strings("host") {
			routes = append(routes, Route{Host: host.Value, Path: cmp.Or(StringAt(spec.Fields, "path"), "/"), At: host.Path})
		}
	}
	return routes
}

func gatewayRoutes(spec Block, namespace string) (routes []Route) {
	hosts := spec.Strings("hostnames[]")
	if len(hosts) == 0 {
		hosts = []Field{{Path: []string{"spec", "hostnames"}}}
	}
	var matches []Block
	for _, rule := range orOneEmpty(spec.Blocks("rules[]")) {
		matches = append(matches, orOneEmpty(rule.Blocks("matches[]"))...)
	}
	for _, name := range spec.Strings("parentRefs[].name") {
		parent := kindBeside(name.parent, Gateway).Kind + "/"
		if other := name.Beside("namespace").Value; other != "" && other != namespace {
			parent += other + "/"
		}
		for _, host := range hosts {
			for _, match := range matches {
				path := cmp.Or(StringAt(match.Fields, "path", "value"), "/")
				if method := MapAt(match.Fields, "method"); method != nil {
					path = "/" + StringAt(method, "service") + "/" + StringAt(method, "method")
				}
				conditional := len(match.Blocks("headers[]"))+len(match.Blocks("queryParams[]"))+len(match.Strings("method")) > 0
				routes = append(routes, Route{Host: host.Value, Path: path, Parent: parent + name.Value, Conditional: conditional, At: host.Path})
			}
		}
	}
	return routes
}

// orOneEmpty stands in for a default: no rule, or no match, matches everything.
func orOneEmpty(blocks []Block) []Block {
	if len(blocks) == 0 {
		return []Block{{}}
	}
	return blocks
}
