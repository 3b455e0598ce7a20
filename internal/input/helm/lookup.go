package helm

import (
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// query is one call of lookup. An empty name asks for a list.
type query struct {
	kind            schema.GroupVersionKind
	namespace, name string
}

func (q query) object() kube.Name { return kube.Name{Kind: q.kind.GroupKind(), Name: q.name} }

// lookups answers a chart's calls of lookup. For an object that the chart makes, only this stack's copy will do,
// or one branch would take another's password. Which objects those are is known only after a render. So at first
// every object is taken for the chart's own, and the chart is rendered again if what a render shows changes an answer.
type lookups struct {
	Options
	read    map[query][]unstructured.Unstructured // as the cluster has them
	given   map[query][]unstructured.Unstructured // in the latest render
	made    sets.Set[kube.Name]                   // by any render
	notMade sets.Set[kube.Name]                   // looked up by a render that did not make them
}

func newLookups(options Options) *lookups {
	return &lookups{Options: options, read: map[query][]unstructured.Unstructured{}, made: sets.New[kube.Name](), notMade: sets.New[kube.Name]()}
}

// learn takes the objects of a render, and reports whether the answers that it was given still hold.
func (l *lookups) learn(ctx context.Context, objects []*manifest.Object) (settled bool, err error) {
	l.addMade(objects)
	settled = true
	for q, given := range l.given {
		if !l.made.Has(q.object()) {
			l.notMade.Insert(q.object())
		}
		now, err := l.answer(ctx, q)
		if err != nil {
			return false, err
		}
		settled = settled && (len(now)+len(given) == 0 || reflect.DeepEqual(now, given))
	}
	return settled, nil
}

func (l *lookups) answer(ctx context.Context, q query) ([]unstructured.Unstructured, error) {
	if l.Cluster == nil {
		return nil, nil
	}
	namespaced := l.Cluster.Kinds[q.kind]
	switch {
	case namespaced && q.namespace == "" && q.name != "":
		return nil, nil
	case namespaced == l.Global || namespaced && q.namespace != l.Namespace && q.namespace != "":
		return l.get(ctx, q) // the stack has no objects there
	case q.name == "":
		all, err := l.get(ctx, q)
		return l.ownCopiesIn(all, q.kind.GroupKind()), err
	}
	isOwn := l.made.Has(q.object()) || !l.notMade.Has(q.object())
	copies, err := l.get(ctx, query{q.kind, q.namespace, l.liveName(q.object())})
	switch {
	case err != nil:
		return nil, err
	case len(copies) > 0 && (l.Selector.Marked(&copies[0]) || isOwn && !l.isAnothers(&copies[0])):
		return []unstructured.Unstructured{renamed(copies[0], q.name)}, nil
	case isOwn:
		return nil, nil
	}
	return l.get(ctx, q)
}

// ownCopiesIn is a list in which the names of the chart's objects stand for this stack's copies, and for nothing else.
func (l *lookups) ownCopiesIn(all []unstructured.Unstructured, kind schema.GroupKind) (shown []unstructured.Unstructured) {
	chartNames := map[string]string{}
	for name := range l.made {
		if name.Kind == kind {
			chartNames[l.liveName(name)] = name.Name
		}
	}
	for _, each := range all {
		switch name, isCopy := chartNames[each.GetName()]; {
		case !slices.Contains([]string{"", l.Namespace}, each.GetNamespace()):
			shown = append(shown, each)
		case isCopy && !l.isAnothers(&each):
			shown = append(shown, renamed(each, name))
		case !isCopy && !l.made.Has(kube.Name{Kind: kind, Name: each.GetName()}):
			shown = append(shown, each)
		}
	}
	return shown
}

// get reads each thing once, so that all renders see the same cluster.
func (l *lookups) get(ctx context.Context, q query) ([]unstructured.Unstructured, error) {
	if found, known := l.read[q]; known {
		return found, nil
	}
	found, err := l.Cluster.Read(ctx, q.kind, q.namespace, q.name)
	if err == nil {
		l.read[q] = found
	}
	return found, err
}

func (l *lookups) liveName(name kube.Name) string {
	if l.LiveName == nil {
		return name.Name
	}
	return l.LiveName(name.Kind, name.Name)
}

// isAnothers is false for an object with no mark, such as the Secret of a Helm release that is being adopted.
func (l *lookups) isAnothers(live *unstructured.Unstructured) bool {
	_, marked := stack.MarkOf(live)
	return marked && !l.Selector.Marked(live) && !annotation.IsShared(live)
}

func renamed(object unstructured.Unstructured, name string) unstructured.Unstructured {
	other := object.DeepCopy()
	other.SetName(name)
	return *other
}

// addMade counts objects as the stack's own, with those that controllers make from them.
func (l *lookups) addMade(objects []*manifest.Object) {
	for _, object := range objects {
		if !annotation.IsShared(object) {
			l.made.Insert(kube.NameOf(object.Unstructured)).Insert(kube.MadeFor(object.Unstructured)...)
		}
	}
}
