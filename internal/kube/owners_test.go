package kube

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

type node struct {
	*metav1.ObjectMeta
	kind schema.GroupKind
}

func (n node) ID() Name        { return Name{n.kind, n.Name} }
func (n node) CRDName() string { return strings.ToLower(n.kind.Kind) + "s." + n.kind.Group }

func graphOf(owners map[types.UID][]types.UID) OwnerGraph {
	var nodes []node
	for uid, ownerUIDs := range owners {
		object := &metav1.ObjectMeta{UID: uid}
		for _, owner := range ownerUIDs {
			object.OwnerReferences = append(object.OwnerReferences, metav1.OwnerReference{UID: owner})
		}
		nodes = append(nodes, node{object, ConfigMap})
	}
	return NewOwnerGraph(nodes)
}

func TestSomeOwnersAreNeverNamed(t *testing.T) {
	graph := NewOwnerGraph([]node{
		{&metav1.ObjectMeta{UID: "service", Namespace: "a", Name: "web"}, Service},
		{&metav1.ObjectMeta{UID: "endpoints", Namespace: "a", Name: "web"}, Endpoints},
		{&metav1.ObjectMeta{UID: "elsewhere", Namespace: "b", Name: "web"}, Endpoints},
		{&metav1.ObjectMeta{UID: "token", Annotations: map[string]string{corev1.ServiceAccountUIDKey: "account"}}, Secret},
		{&metav1.ObjectMeta{UID: "crd", Name: "widgets.example.test"}, CRD},
		{&metav1.ObjectMeta{UID: "widget", Namespace: "a"}, schema.GroupKind{Group: "example.test", Kind: "Widget"}},
	})
	for object, want := range map[types.UID][]types.UID{"endpoints": {"service"}, "elsewhere": nil, "token": {"account"}, "widget": {"crd"}} {
		if got := graph.Owners(object); !slices.Equal(got, want) {
			t.Errorf("the owners of %s are %v, want %v", object, got, want)
		}
	}
}

func TestOwnersAreListedOnceEvenInACycle(t *testing.T) {
	graph := graphOf(map[types.UID][]types.UID{"pod": {"set"}, "set": {"deployment", "other"}, "deployment": {"pod", "other"}})
	got := graph.Owners("pod")
	if want := []types.UID{"set", "deployment", "other"}; !slices.Equal(got, want) {
		t.Errorf("the owners are %v, want %v", got, want)
	}
}

func TestCascadeSparesWhatStillHasAnOwner(t *testing.T) {
	graph := graphOf(map[types.UID][]types.UID{"pod": {"set"}, "set": {"deployment"}, "both": {"deployment", "other"}, "free": nil})
	got := sets.List(graph.Cascade(sets.New[types.UID]("deployment")))
	if want := []types.UID{"deployment", "pod", "set"}; !slices.Equal(got, want) {
		t.Errorf("%v would go, want %v", got, want)
	}
}
