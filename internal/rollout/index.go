package rollout

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/cluster/watch"
	"github.com/kdeploy/kdeploy/internal/kube"
)

// indexer says how a cache indexes its objects. The name tells apart two caches of the same query.
type indexer struct {
	name  string
	index indexFunc
}

// indexFunc converts an object to the form in which a cache stores it, and gives its index keys.
type indexFunc func(*unstructured.Unstructured) (watch.Entry, error)

func indexByUID(object *unstructured.Unstructured) (watch.Entry, error) {
	object.SetManagedFields(nil)
	return watch.Entry{Object: object, Keys: []string{string(object.GetUID())}}, nil
}

func indexByPodLabels(object *unstructured.Unstructured) (watch.Entry, error) {
	labels, _ := kube.PodLabels(object)
	return watch.Entry{Object: object, Keys: labelPairs(labels)}, nil
}

// indexTyped converts each object to its Go type once, on arrival, and indexes it by keys.
func indexTyped[T any, P interface {
	*T
	metav1.Object
}](keys func(P) []string) indexFunc {
	return func(object *unstructured.Unstructured) (watch.Entry, error) {
		typed, err := kube.Typed[T](object)
		return watch.Entry{Object: P(typed), Keys: keys(typed)}, err
	}
}

func ownerKey[P metav1.Object](object P) []string {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return []string{string(owner.UID)}
	}
	return nil
}

func podKeys(pod *corev1.Pod) []string { return append(ownerKey(pod), labelPairs(pod.Labels)...) }

func labelPairs(labels map[string]string) []string {
	all := make([]string, 0, len(labels))
	for key, value := range labels {
		all = append(all, key+"="+value)
	}
	return all
}

// rarestLabel returns the "key=value" pair that the fewest objects carry. An object that matches all the
// labels carries that one too, so it is the cheapest index key to search.
func rarestLabel(labels map[string]string, count func(pair string) int) string {
	return slices.MinFunc(labelPairs(labels), func(a, b string) int { return cmp.Or(count(a)-count(b), cmp.Compare(a, b)) })
}
