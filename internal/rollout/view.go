package rollout

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/cluster/watch"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// view answers one target's rule. Asking for something starts the watch that has it, and has the
// target judged again when it changes.
type view struct {
	supervisor *supervisor
	target     *tracked
}

// filing says how a feed's objects are kept. One query may be needed in two forms.
type filing struct {
	name string
	file filer
}

type feedID struct {
	query  watch.Query
	filing string
}

// feed returns the feed for a query, which it starts if it is the first to ask.
func (v view) feed(query watch.Query, how filing) *feed {
	s, id := v.supervisor, feedID{query, how.name}
	if s.read == nil {
		return &feed{Store: &watch.Store{}}
	}
	f := s.feeds[id]
	if f == nil {
		f = &feed{Store: watch.NewStore(how.file), query: query, readers: map[string]map[*tracked]bool{}}
		s.feeds[id] = f
		s.read(f)
	}
	if !slices.Contains(v.target.feeds, f) {
		v.target.feeds = append(v.target.feeds, f)
	}
	return f
}

// find returns the objects that f files under key, and subscribes the target to them.
func find[P metav1.Object](v view, f *feed, key string) []P {
	if f.readers != nil {
		if f.readers[key] == nil {
			f.readers[key] = map[*tracked]bool{}
		}
		f.readers[key][v.target] = true
	}
	var found []P
	for _, object := range f.Find(key) {
		if typed, ok := object.(P); ok {
			found = append(found, typed)
		}
	}
	return found
}

// self is the feed that holds the target.
func (v view) self() *feed {
	f := v.feed(v.target.self, filing{"by UID", fileByUID})
	find[metav1.Object](v, f, string(v.target.Object.GetUID()))
	return f
}

func (v view) query(resource schema.GroupVersionResource, labels string) watch.Query {
	return watch.Query{Resource: resource, Namespace: v.target.Object.GetNamespace(), Labels: labels}
}

func (v view) pods() *feed {
	return v.feed(v.query(podResource(), v.target.podLabels), filing{file: fileAs(podKeys)})
}

func podResource() schema.GroupVersionResource { return corev1.SchemeGroupVersion.WithResource("pods") }

func (v view) Pods(owner types.UID) []*corev1.Pod {
	return find[*corev1.Pod](v, v.pods(), string(owner))
}

// ownPods are the pods of a Job, or a Pod itself.
func (v view) ownPods() []*corev1.Pod {
	if kube.KindOf(v.target.current) != kube.Pod {
		return v.Pods(v.target.Object.GetUID())
	}
	if pod, err := kube.Typed[corev1.Pod](v.target.current); err == nil {
		return []*corev1.Pod{pod}
	}
	return nil
}

func (v view) ReplicaSets(owner types.UID) []*appsv1.ReplicaSet {
	v.pods() // They are wanted next, so read both at once.
	query := v.query(appsv1.SchemeGroupVersion.WithResource("replicasets"), v.target.podLabels)
	return find[*appsv1.ReplicaSet](v, v.feed(query, filing{file: fileAs(ownerKey[*appsv1.ReplicaSet])}), string(owner))
}

func (v view) Events(object types.UID, reason string) []*corev1.Event {
	// Events have no labels, but each reason that a rule asks for is rare.
	query := v.query(corev1.SchemeGroupVersion.WithResource("events"), "")
	query.Fields = "reason=" + reason
	file := fileAs(func(event *corev1.Event) []string { return []string{string(event.InvolvedObject.UID)} })
	return find[*corev1.Event](v, v.feed(query, filing{file: file}), string(object))
}

func (v view) SelectedPods(labels map[string]string) (pods []*corev1.Pod, loading bool) {
	f := v.pods()
	return slices.DeleteFunc(find[*corev1.Pod](v, f, rarest(labels, f.Count)), func(pod *corev1.Pod) bool {
		return !stack.Selector(labels).Matches(pod.Labels)
	}), f.loading()
}

func (v view) Peer(labels map[string]string) *unstructured.Unstructured {
	return v.supervisor.peers.selectedBy(labels)
}

func (v view) Workloads(labels map[string]string) (found []*unstructured.Unstructured) {
	for _, resource := range []string{"deployments", "statefulsets"} {
		f := v.feed(v.query(appsv1.SchemeGroupVersion.WithResource(resource), ""), filing{"by pod labels", fileByPodLabels})
		found = append(found, find[*unstructured.Unstructured](v, f, rarest(labels, f.Count))...)
	}
	return slices.DeleteFunc(found, func(object *unstructured.Unstructured) bool { return !makesPodsWith(object, labels) })
}

func (v view) PendingPrunes() []verdict.PendingPrune { return v.supervisor.PendingPrunes }

// OldRestarts goes by the count that it is first shown, which needs no clock.
func (v view) OldRestarts(pod *corev1.Pod, container corev1.ContainerStatus) int32 {
	t, key := v.target, string(pod.UID)+"/"+container.Name
	if !t.Reconfigured {
		return 0
	}
	if t.oldRestarts == nil {
		t.oldRestarts = map[string]int32{}
	}
	if _, seen := t.oldRestarts[key]; !seen {
		t.oldRestarts[key] = container.RestartCount
	}
	return t.oldRestarts[key]
}

func (v view) Node(name string) *corev1.Node {
	query := watch.Query{Resource: corev1.SchemeGroupVersion.WithResource("nodes")}
	file := fileAs(func(node *corev1.Node) []string { return []string{node.Name} })
	if nodes := find[*corev1.Node](v, v.feed(query, filing{file: file}), name); len(nodes) > 0 {
		return nodes[0]
	}
	return nil
}

func (v view) StorageClasses() (classes []*storagev1.StorageClass, known bool) {
	query := watch.Query{Resource: storagev1.SchemeGroupVersion.WithResource("storageclasses")}
	f := v.feed(query, filing{file: fileAs(func(*storagev1.StorageClass) []string { return []string{""} })})
	return find[*storagev1.StorageClass](v, f, ""), f.Listed
}

// rarest is the pair of labels that the fewest objects carry. Whatever has them all has that one.
func rarest(labels map[string]string, count func(pair string) int) string {
	return slices.MinFunc(pairs(labels), func(a, b string) int { return cmp.Or(count(a)-count(b), cmp.Compare(a, b)) })
}
