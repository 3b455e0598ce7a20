package verdict

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
)

// change is one line of a recording.
type change struct {
	At      float64
	Object  string
	Patch   json.RawMessage
	Deleted bool
}

// fakeView is a View of objects in memory. It can replay a recording, one change at a time.
type fakeView struct {
	t       *testing.T
	objects map[string]*unstructured.Unstructured
	main    string
	future  []change
	hidden  []string // kinds that may not be read
}

func recording(t *testing.T, name string) *fakeView {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".jsonl"))
	check.NoError(t, err)
	w := &fakeView{t: t, objects: map[string]*unstructured.Unstructured{}}
	for line := range bytes.Lines(text) {
		var each change
		check.NoError(t, json.Unmarshal(line, &each))
		w.future = append(w.future, each)
		if filepath.Base(each.Object) == name {
			w.main = each.Object
		}
	}
	return w
}

// fromYAML returns a view of the given objects. The first is the one to judge.
func fromYAML(t *testing.T, documents ...string) *fakeView {
	t.Helper()
	w := &fakeView{t: t, objects: map[string]*unstructured.Unstructured{}, main: "main"}
	w.patch(w.main, documents[0])
	for _, document := range documents[1:] {
		w.patch(document, document)
	}
	return w
}

func (w *fakeView) patch(key, patch string) *fakeView {
	w.t.Helper()
	state := []byte("{}")
	asJSON, err := yaml.YAMLToJSON([]byte(patch))
	check.NoError(w.t, err)
	if object := w.objects[key]; object != nil {
		state, err = object.MarshalJSON()
		check.NoError(w.t, err)
	}
	state, err = jsonpatch.MergePatch(state, asJSON)
	check.NoError(w.t, err)
	w.objects[key] = &unstructured.Unstructured{}
	check.NoError(w.t, w.objects[key].UnmarshalJSON(state))
	return w
}

func (w *fakeView) step() {
	next := w.future[0]
	if w.future = w.future[1:]; !next.Deleted {
		w.patch(next.Object, string(next.Patch))
	} else if next.Object != w.main {
		delete(w.objects, next.Object)
	}
}

func (w *fakeView) until(seconds float64) *fakeView {
	for len(w.future) > 0 && (w.future[0].At <= seconds || w.objects[w.main] == nil) {
		w.step()
	}
	return w
}

func (w *fakeView) subject() Subject { return Subject{Object: w.objects[w.main]} }
func (w *fakeView) judge() Verdict   { return Judge(w.subject(), w) }

// await replays the recording from when the object reaches a generation, and returns the verdict that ends the
// wait. Its clock is years away from the recording's, to show that skew does not matter.
func (w *fakeView) await(generation int64) (Verdict, time.Duration) {
	epoch := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	clock := func(c change) time.Time { return epoch.Add(time.Duration(c.At * float64(time.Second))) }
	start := epoch
	for w.objects[w.main] == nil || w.objects[w.main].GetGeneration() < generation {
		start = clock(w.future[0])
		w.step()
	}
	timer := NewTimer(start, w.subject())
	for now := start; ; {
		subject := w.subject()
		subject.CheckStability = true
		latest := Judge(subject, w)
		evaluated, next := timer.Evaluate(latest, now, true)
		if evaluated.Status == result.TimedOut {
			latest.Status, latest.Message = evaluated.Status, evaluated.Message+": "+latest.Summary()
			return latest, now.Sub(start)
		}
		if evaluated.Status != result.Waiting {
			return evaluated, now.Sub(start)
		}
		if now = next; len(w.future) > 0 && clock(w.future[0]).Before(next) {
			now = clock(w.future[0])
			w.step()
		}
	}
}

func all[T any](w *fakeView, kind string, keep func(*T) bool) (found []*T) {
	for _, key := range slices.Sorted(maps.Keys(w.objects)) {
		if object := w.objects[key]; object.GetKind() == kind && !slices.Contains(w.hidden, kind) {
			typed := new(T)
			check.NoError(w.t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed))
			if keep(typed) {
				found = append(found, typed)
			}
		}
	}
	return found
}

func controlledBy(object metav1.Object, owner types.UID) bool {
	return metav1.IsControlledBy(object, &metav1.ObjectMeta{UID: owner})
}

func (w *fakeView) Pods(owner types.UID) []*corev1.Pod {
	return all(w, "Pod", func(pod *corev1.Pod) bool { return controlledBy(pod, owner) })
}

func (w *fakeView) ReplicaSets(owner types.UID) []*appsv1.ReplicaSet {
	return all(w, "ReplicaSet", func(set *appsv1.ReplicaSet) bool { return controlledBy(set, owner) })
}

func (w *fakeView) Events(object types.UID, reason string) []*corev1.Event {
	return all(w, "Event", func(e *corev1.Event) bool { return e.InvolvedObject.UID == object && e.Reason == reason })
}

func (w *fakeView) SelectedPods(set map[string]string) ([]*corev1.Pod, bool) {
	return all(w, "Pod", func(pod *corev1.Pod) bool { return labels.SelectorFromSet(set).Matches(labels.Set(pod.Labels)) }), false
}

func (w *fakeView) Autoscalers(string, string) ([]*autoscalingv2.HorizontalPodAutoscaler, bool) {
	return nil, false
}

func (w *fakeView) PendingPrunes() []PendingPrune { return nil }

func (w *fakeView) OldRestarts(*corev1.Pod, corev1.ContainerStatus) int32 { return 0 }

func (w *fakeView) CrashExcuse(*corev1.Pod, corev1.ContainerStatus) string { return "" }

func (w *fakeView) TargetWorkload(map[string]string) *unstructured.Unstructured { return nil }

func (w *fakeView) Workloads(map[string]string) (found []*unstructured.Unstructured) {
	for _, object := range w.objects {
		if object.GetKind() == "Deployment" {
			found = append(found, object)
		}
	}
	return found
}

func (w *fakeView) Node(name string) *corev1.Node {
	return cmp.Or(all(w, "Node", func(node *corev1.Node) bool { return node.Name == name })...)
}

func (w *fakeView) StorageClasses() ([]*storagev1.StorageClass, bool) {
	return all(w, "StorageClass", func(*storagev1.StorageClass) bool { return true }), !slices.Contains(w.hidden, "StorageClass")
}
