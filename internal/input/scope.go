package input

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
)

// SkippedAsClusterScoped is the message of an object that --skip-cluster-scoped leaves out.
const SkippedAsClusterScoped = "it is cluster-scoped"

// skipOtherScope leaves out what --skip-cluster-scoped or --skip-namespaced asks it to.
// An object whose scope is unknown stays, for the cluster to refuse.
func (l *loader) skipOtherScope(objects []*manifest.Object) (kept []*manifest.Object) {
	if !l.SkipClusterScoped && !l.SkipNamespaced {
		return objects
	}
	isNamespaced := map[schema.GroupKind]bool{}
	for _, crd := range objects {
		if kube.KindOf(crd.Unstructured) == kube.CRD {
			kind, namespaced := kube.DefinedBy(crd.Unstructured)
			isNamespaced[kind] = namespaced
		}
	}
	if l.Cluster != nil {
		cluster, err := l.Cluster()
		l.addError(err)
		for kind, namespaced := range cluster.Kinds {
			isNamespaced[kind.GroupKind()] = namespaced
		}
	}
	for _, object := range objects {
		kind := kube.KindOf(object.Unstructured)
		namespaced, known := isNamespaced[kind]
		if !known {
			namespaced = kube.IsNamespaced(kind)
			known = namespaced || kube.IsUsuallyClusterScoped(kind)
		}
		switch {
		case known && namespaced && l.SkipNamespaced:
			l.skip(object, "it is namespaced")
		case known && !namespaced && l.SkipClusterScoped:
			l.skip(object, SkippedAsClusterScoped)
		default:
			kept = append(kept, object)
		}
	}
	return kept
}
