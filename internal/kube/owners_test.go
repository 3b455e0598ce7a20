package kube

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

func graphOf(owners map[types.UID][]types.UID) *OwnerGraph {
	graph := &OwnerGraph{}
	for uid, ownerUIDs := range owners {
		object := &metav1.ObjectMeta{UID: uid}
		for _, owner := range ownerUIDs {
			object.OwnerReferences = append(object.OwnerReferences, metav1.OwnerReference{UID: owner})
		}
		graph.Add(object)
	}
	return graph
}

func TestOwnersAreListedOnceEvenInACycle(t *testing.T) {
	graph := graphOf(map[types.UID][]types.UID{"pod": {"set"}, "set": {"deployment", "other"}, "deployment": {"pod", "other"}})
	var got []types.UID
	for _, owner := range graph.Owners("pod") {
		got = append(got, owner.UID)
	}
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
