package kube

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// OwnerGraph links objects to their owners, as the garbage collector does. Its zero value is empty.
type OwnerGraph struct {
	owners map[types.UID][]metav1.OwnerReference
}

// Add records who owns object.
func (g *OwnerGraph) Add(object metav1.Object) {
	if owners := object.GetOwnerReferences(); len(owners) > 0 {
		if g.owners == nil {
			g.owners = map[types.UID][]metav1.OwnerReference{}
		}
		g.owners[object.GetUID()] = owners
	}
}

// Owners lists the direct and indirect owners of an object, each once, the nearest first.
func (g *OwnerGraph) Owners(object types.UID) (owners []metav1.OwnerReference) {
	seen := sets.New(object)
	for queue := slices.Clone(g.owners[object]); len(queue) > 0; queue = queue[1:] {
		if owner := queue[0]; !seen.Has(owner.UID) {
			seen.Insert(owner.UID)
			owners, queue = append(owners, owner), append(queue, g.owners[owner.UID]...)
		}
	}
	return owners
}

// Cascade returns deleted together with all that the garbage collector will delete after it:
// each object all of whose owners are gone.
func (g *OwnerGraph) Cascade(deleted sets.Set[types.UID]) sets.Set[types.UID] {
	gone := deleted.Clone()
	remains := func(owner metav1.OwnerReference) bool { return !gone.Has(owner.UID) }
	for size := -1; size != len(gone); {
		size = len(gone)
		for object, owners := range g.owners {
			if !slices.ContainsFunc(owners, remains) {
				gone.Insert(object)
			}
		}
	}
	return gone
}
