package cluster

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/result"
)

// Kind is a kind of object at one API version, and where the server keeps it.
type Kind struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
}

// Kinds that every cluster serves, for use without discovery.
var (
	Namespaces   = builtIn("", "Namespace", "namespaces", false)
	Secrets      = builtIn("", "Secret", "secrets", true)
	PodTemplates = builtIn("", "PodTemplate", "podtemplates", true)
	Pods         = builtIn("", "Pod", "pods", true)
	PVCs         = builtIn("", "PersistentVolumeClaim", "persistentvolumeclaims", true)
	StatefulSets = builtIn("apps", "StatefulSet", "statefulsets", true)
	Autoscalers  = builtIn("autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers", true)
	Leases       = builtIn("coordination.k8s.io", "Lease", "leases", true)
	CRDs         = builtIn(kube.CRD.Group, kube.CRD.Kind, "customresourcedefinitions", false)
)

func builtIn(group, kind, plural string, namespaced bool) Kind {
	return Kind{schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind}, plural, namespaced}
}

// Resource is the kind's place in URLs.
func (k Kind) Resource() schema.GroupVersionResource { return k.GroupVersion().WithResource(k.Plural) }

// CRDName is the name of the kind's CRD, if the kind is custom.
func (k Kind) CRDName() string { return k.Resource().GroupResource().String() }

// Ref names an object of this kind.
func (k Kind) Ref(name string) result.Ref {
	return result.Ref{APIVersion: k.GroupVersion().String(), Kind: k.Kind, Name: name}
}

// Custom reports whether the kind comes from a CRD or an extension server, not from Kubernetes.
func (k Kind) Custom() bool { return kube.IsCustom(k.GroupKind()) }

// Catalog is what a server serves.
type Catalog struct {
	// Unavailable holds the API groups whose kinds could not be learned.
	Unavailable []string

	served    []servedKind // each group's preferred version first
	byVersion map[schema.GroupVersionKind]Kind
}

type servedKind struct {
	Kind
	resource metav1.APIResource
}

// NewCatalog is the catalog of a server that serves these resources, each group's preferred version first.
func NewCatalog(lists ...*metav1.APIResourceList) *Catalog {
	catalog := &Catalog{byVersion: map[schema.GroupVersionKind]Kind{}}
	for _, list := range lists {
		catalog.add(list)
	}
	return catalog
}

func (c *Catalog) add(list *metav1.APIResourceList) {
	version, err := schema.ParseGroupVersion(list.GroupVersion)
	if err != nil {
		return
	}
	for _, resource := range list.APIResources {
		if !strings.Contains(resource.Name, "/") {
			kind := Kind{version.WithKind(resource.Kind), resource.Name, resource.Namespaced}
			c.served = append(c.served, servedKind{kind, resource})
			if _, listed := c.byVersion[kind.GroupVersionKind]; !listed {
				c.byVersion[kind.GroupVersionKind] = kind
			}
		}
	}
}

// Lookup finds a kind at exactly one version.
func (c *Catalog) Lookup(gvk schema.GroupVersionKind) (kind Kind, served bool) {
	kind, served = c.byVersion[gvk]
	return kind, served
}

// Named finds the kinds that a person may mean by a word such as Deployment, deploy or deployments.apps,
// the likeliest first.
func (c *Catalog) Named(word string) []Kind {
	name, group, qualified := strings.Cut(strings.ToLower(word), ".")
	var found []Kind
	for _, each := range c.served {
		matches := name == strings.ToLower(each.Kind.Kind) || name == each.Plural || slices.Contains(each.resource.ShortNames, name)
		if matches && (!qualified || group == each.Group) {
			found = append(found, each.Kind)
		}
	}
	return found
}

// NamedObject reads an argument such as deployment/web. Of several kinds that the word could mean, it takes the likeliest.
func (c *Catalog) NamedObject(argument string) (kind Kind, name string, valid bool) {
	word, name, _ := strings.Cut(argument, "/")
	if kinds := c.Named(word); len(kinds) > 0 && name != "" {
		return kinds[0], name, true
	}
	return kind, "", false
}

// Deletable lists each kind of one scope that can be listed and deleted, once, at its preferred version.
func (c *Catalog) Deletable(namespaced bool) []Kind {
	var kinds []Kind
	seen := map[schema.GroupKind]bool{}
	for _, each := range c.served {
		verbs := each.resource.Verbs
		if each.Namespaced == namespaced && !seen[each.GroupKind()] && slices.Contains(verbs, "list") && slices.Contains(verbs, "delete") {
			seen[each.GroupKind()] = true
			kinds = append(kinds, each.Kind)
		}
	}
	return kinds
}

// KindsAmong lists the items' kinds, each once, in the order in which they first appear.
func KindsAmong[T any](items []T, kindOf func(T) Kind) (kinds []Kind) {
	for _, item := range items {
		if kind := kindOf(item); !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// KindsOf lists the objects' kinds, each once.
func KindsOf(objects []Object) []Kind {
	return KindsAmong(objects, func(o Object) Kind { return o.Kind })
}

// KindNames spells kinds as Kind.group.
func KindNames(kinds []Kind) (names []string) {
	for _, kind := range kinds {
		names = append(names, kind.GroupKind().String())
	}
	return names
}
