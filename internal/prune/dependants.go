package prune

import (
	"context"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/result"
)

// cached is the result of a read that is made at most once.
type cached[T any] struct {
	once  sync.Once
	value T
	err   error
}

func (c *cached[T]) get(read func() (T, error)) (T, error) {
	c.once.Do(func() { c.value, c.err = read() })
	return c.value, c.err
}

// namespaceListing is all the objects of the namespace, whatever their labels.
type namespaceListing struct {
	objects   []cluster.Object
	protected map[types.UID]result.Ref
}

func (p *Pruner) listNamespace(ctx context.Context) (namespaceListing, error) {
	return p.namespaceListing.get(func() (namespaceListing, error) {
		live, err := p.client.Search(ctx, p.catalog, cluster.Search{Metadata: p.catalog.Searchable(p.Global), Quiet: true})
		return namespaceListing{live.Objects, p.ownersOfWhatStays(live.Objects)}, err
	})
}

// pvcOwners are the objects that own a PVC, directly or indirectly.
type pvcOwners struct {
	pvcs       map[types.UID]metav1.Object // by owner
	incomplete bool                        // the user may not list every kind between a PVC and its owners
}

func (p *Pruner) readPVCOwners(ctx context.Context) (pvcOwners, error) {
	return p.pvcOwners.get(func() (pvcOwners, error) {
		found := pvcOwners{pvcs: map[types.UID]metav1.Object{}}
		var graph kube.OwnerGraph
		listed := sets.New[cluster.Kind]()
		list := func(kind cluster.Kind) ([]metav1.PartialObjectMetadata, error) {
			listed.Insert(kind)
			items, err := p.client.ListMetadata(ctx, kind, "")
			if apierrors.IsForbidden(err) {
				found.incomplete, err = true, nil
			}
			for i := range items {
				graph.Add(&items[i])
			}
			return items, err
		}
		pvcs, err := list(cluster.PVCs)
		for i := 0; i < len(pvcs) && err == nil; i++ {
			pvc := &pvcs[i]
			if isEphemeral(pvc) {
				continue
			}
			// Listing an owner's kind can reveal further owners.
			for j, owners := 0, graph.Owners(pvc.UID); j < len(owners) && err == nil; j++ {
				owner := owners[j]
				if kind, served := p.catalog.Lookup(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)); served && !listed.Has(kind) {
					_, err = list(kind)
					j, owners = -1, graph.Owners(pvc.UID)
				}
				// A shared PVC is the one to name, since no flag lets it be deleted.
				if known := found.pvcs[owner.UID]; known == nil || annotation.IsShared(pvc) && !annotation.IsShared(known) {
					found.pvcs[owner.UID] = pvc
				}
			}
		}
		return found, err
	})
}

// isEphemeral reports whether a PVC is a pod's generic ephemeral volume, which never outlives that pod.
func isEphemeral(pvc metav1.Object) bool {
	pod := metav1.GetControllerOf(pvc)
	return pod != nil && pod.APIVersion == "v1" && pod.Kind == "Pod" && strings.HasPrefix(pvc.GetName(), pod.Name+"-") && !annotation.IsShared(pvc)
}
