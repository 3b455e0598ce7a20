package operation

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/rollout"
)

// Addresses lists where the objects can be reached. If time has passed since they were read,
// a load balancer that had no address then is read again.
func (e Env) Addresses(ctx context.Context, objects []inventory.Object, waited bool) []string {
	var all []string
	for _, object := range objects {
		addresses := rollout.Addresses(object.Whole())
		if kind, _, _ := unstructured.NestedString(object.Whole().Object, "spec", "type"); waited && kind == "LoadBalancer" && len(addresses) == 0 {
			fresh, err := e.Cluster.Find(ctx, object.Kind, object.GetName())
			if e.WarnIf(err); fresh != nil {
				addresses = rollout.Addresses(fresh)
			}
		}
		all = append(all, addresses...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}
