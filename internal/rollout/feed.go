package rollout

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/cluster/watch"
	"github.com/kdeploy/kdeploy/internal/kube"
)

// feed is one watch, its objects, and the targets that have read them.
type feed struct {
	*watch.Store
	query   watch.Query
	readers map[string]map[*tracked]bool // by key
}

func (f *feed) loading() bool { return !f.Listed && f.Err == nil }

// apply takes in an update, and marks for review only the targets that it concerns.
func (s *supervisor) apply(f *feed, update watch.Update) {
	keys, all := f.Apply(update)
	if all {
		for _, t := range s.targets {
			if slices.Contains(t.feeds, f) {
				s.stale[t] = true
			}
		}
		return
	}
	for _, key := range keys {
		maps.Copy(s.stale, f.readers[key])
	}
}

// scope shares out a few queries among the targets that may need watching.
func (s *supervisor) scope(targets []*tracked) {
	byResource := map[schema.GroupVersionResource][]*tracked{}
	var parents []*tracked
	var podLabels []map[string]string
	for _, t := range targets {
		byResource[t.Resource] = append(byResource[t.Resource], t)
		if labels, hasPods := s.labelsOfPods(t.Object); hasPods {
			parents, podLabels = append(parents, t), append(podLabels, labels)
		}
	}
	for i, selector := range watch.Narrow(podLabels, s.Selector) {
		parents[i].podLabels = selector
	}
	for resource, group := range byResource {
		labels := make([]map[string]string, len(group))
		for i, t := range group {
			labels[i] = t.Object.GetLabels()
		}
		selectors, sharing := watch.Narrow(labels, s.Selector), map[string]int{}
		for _, selector := range selectors {
			sharing[selector]++
		}
		for i, t := range group {
			t.self = watch.Query{Resource: resource, Namespace: t.Object.GetNamespace(), Labels: selectors[i]}
			if sharing[selectors[i]] == 1 {
				t.self.Labels, t.self.Fields = "", "metadata.name="+t.Object.GetName()
			}
		}
	}
}

// labelsOfPods are labels that all the pods by which object is judged must carry.
func (s *supervisor) labelsOfPods(object *unstructured.Unstructured) (labels map[string]string, hasPods bool) {
	kind := kube.KindOf(object)
	if kind == kube.Service || kind == kube.ReplicationController {
		labels, _, _ = unstructured.NestedStringMap(object.Object, "spec", "selector")
		return labels, len(labels) > 0
	}
	if kube.TemplatePaths(kind) == nil {
		return nil, false
	}
	template, _ := kube.PodLabels(object)
	labels, _, _ = unstructured.NestedStringMap(object.Object, "spec", "selector", "matchLabels")
	if len(labels) == 0 {
		return template, true
	}
	// A bare ReplicaSet keeps its pods when its template changes, so they may lack the template's labels.
	if kind != kube.ReplicaSet && s.Selector.Matches(template) {
		maps.Copy(labels, s.Selector)
	}
	return labels, true
}

// filer makes a feed's entries.
type filer func(*unstructured.Unstructured) (watch.Entry, error)

func fileByUID(object *unstructured.Unstructured) (watch.Entry, error) {
	object.SetManagedFields(nil)
	return watch.Entry{Object: object, Keys: []string{string(object.GetUID())}}, nil
}

func fileByPodLabels(object *unstructured.Unstructured) (watch.Entry, error) {
	labels, _ := kube.PodLabels(object)
	return watch.Entry{Object: object, Keys: pairs(labels)}, nil
}

// fileAs decodes objects once, as they arrive, and files them under keys.
func fileAs[T any, P interface {
	*T
	metav1.Object
}](keys func(P) []string) filer {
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

func podKeys(pod *corev1.Pod) []string { return append(ownerKey(pod), pairs(pod.Labels)...) }

func pairs(labels map[string]string) []string {
	all := make([]string, 0, len(labels))
	for key, value := range labels {
		all = append(all, key+"="+value)
	}
	return all
}
