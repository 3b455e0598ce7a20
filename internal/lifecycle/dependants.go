package lifecycle

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// dependantKinds are what Kubernetes' controllers make for other objects and remove after them.
var dependantKinds = []string{"Pod", "ReplicaSet", "Job", "ControllerRevision", "EndpointSlice", "Endpoints", "PersistentVolumeClaim"}

// dependants lists the namespace's objects of those kinds, since they need not carry the selector's labels.
func (t *teardown) dependants(ctx context.Context) ([]inventory.Object, error) {
	if t.Global {
		return nil, nil
	}
	kinds := slices.DeleteFunc(t.catalog.Deletable(true), func(kind cluster.Kind) bool {
		return kind.Custom() || !slices.Contains(dependantKinds, kind.Kind)
	})
	live := inventory.Take(ctx, t.Cluster, inventory.Request{Metadata: kinds})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	_, err := live.Check(t.catalog, nil) // the plan has given the warnings
	return live.Objects, err
}

// family is a set of deleted objects and their descendants.
type family struct {
	members  map[types.UID]bool
	services []string
}

func (f *family) add(object inventory.Object) {
	if f.members == nil {
		f.members = map[types.UID]bool{}
	}
	f.members[object.GetUID()] = true
	if object.Kind.GroupKind() == workload.Service {
		f.services = append(f.services, object.GetName())
	}
}

// adopt takes in, and returns, those of the objects that the cluster will remove because of the family.
func (f *family) adopt(objects []inventory.Object) (adopted []inventory.Object) {
	for grown := true; grown; {
		grown = false
		for _, object := range objects {
			if !f.members[object.GetUID()] && f.takesAlong(object) {
				f.add(object)
				adopted, grown = append(adopted, object), true
			}
		}
	}
	return adopted
}

func (f *family) takesAlong(object inventory.Object) bool {
	if object.Kind.Kind == "Endpoints" {
		return slices.Contains(f.services, object.GetName()) // tied to its Service by name alone
	}
	owners := object.GetOwnerReferences()
	return len(owners) > 0 && !slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return !f.members[owner.UID] })
}

func describeRemaining(objects []inventory.Object) string {
	if len(objects) == 1 {
		return objects[0].Ref().String()
	}
	return fmt.Sprintf("%d objects, counting dependants,", len(objects))
}
