package verdict

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// routeParents goes by the parents in a Gateway API route's spec. Its status has no entry for a parent that does
// not exist, and may keep one for a parent that the route has left.
func routeParents(route *unstructured.Unstructured) (parts []statusPart) {
	wanted, reported := kube.ItemsAt(route.Object, "spec", "parentRefs"), kube.ItemsAt(route.Object, "status", "parents")
	name := func(ref map[string]any) string {
		return cmp.Or(kube.StringAt(ref, "kind"), "Gateway") + " " +
			cmp.Or(kube.StringAt(ref, "namespace"), route.GetNamespace()) + "/" + kube.StringAt(ref, "name")
	}
	if len(wanted) == 0 { // another route may delegate to it
		for _, entry := range reported {
			parts = append(parts, statusPart{name(kube.MapAt(entry, "parentRef")), entry})
		}
	}
	for _, ref := range wanted {
		entries := slices.DeleteFunc(slices.Clone(reported), func(entry map[string]any) bool {
			other := kube.MapAt(entry, "parentRef")
			differs := func(key string) bool { return ref[key] != nil && other[key] != nil && ref[key] != other[key] }
			return name(other) != name(ref) || differs("sectionName") || differs("port")
		})
		if len(entries) == 0 {
			parts = append(parts, statusPart{from: name(ref)})
		}
		for _, entry := range newestEntries(entries) {
			parts = append(parts, statusPart{name(ref), entry})
		}
	}
	return parts
}

// newestEntries leaves out what a controller that no longer serves a parent has left behind.
func newestEntries(entries []map[string]any) []map[string]any {
	generation := func(entry map[string]any) int64 { return generationIn(entry, func(string) bool { return false }) }
	var newest int64
	for _, entry := range entries {
		newest = max(newest, generation(entry))
	}
	return slices.DeleteFunc(entries, func(entry map[string]any) bool { return generation(entry) != 0 && generation(entry) < newest })
}

// routers lists what each router says of an OpenShift Route.
func routers(route *unstructured.Unstructured) (parts []statusPart) {
	for _, entry := range kube.ItemsAt(route.Object, "status", "ingress") {
		parts = append(parts, statusPart{"router " + kube.StringAt(entry, "routerName"), entry})
	}
	if len(parts) == 0 {
		return []statusPart{{}}
	}
	return parts
}
