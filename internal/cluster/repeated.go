package cluster

import (
	"hash/maphash"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// repeatedValues holds one copy of each value that many objects have alike, and that takes most of their memory:
// the fields of a managedFields entry, and a pod's host aliases. Nothing may edit those in place.
type repeatedValues struct {
	seed   maphash.Seed
	byHash sync.Map
}

func (r *repeatedValues) shareIn(object *unstructured.Unstructured) {
	// A pod's managedFields name its IP and its owner, so they would only pile up here.
	if kube.KindOf(object) == kube.Pod {
		return
	}
	for _, entry := range kube.ItemsAt(object.Object, "metadata", "managedFields") {
		r.share(entry, "fieldsV1")
	}
	for _, spec := range kube.PodSpecs(object) {
		r.share(spec, "hostAliases")
	}
}

func (r *repeatedValues) share(fields map[string]any, name string) {
	if value := fields[name]; value != nil {
		if first, seen := r.byHash.LoadOrStore(r.hash(value), value); seen && kube.Equal(first, value) {
			fields[name] = first
		}
	}
}

// hash takes in the keys and strings of decoded JSON, in whatever order a map gives them.
func (r *repeatedValues) hash(value any) (sum uint64) {
	switch value := value.(type) {
	case map[string]any:
		for key, content := range value {
			sum += maphash.Comparable(r.seed, [2]uint64{maphash.String(r.seed, key), r.hash(content)})
		}
	case []any:
		for _, item := range value {
			sum = maphash.Comparable(r.seed, [2]uint64{sum, r.hash(item)})
		}
	case string:
		sum = maphash.String(r.seed, value)
	}
	return sum
}
