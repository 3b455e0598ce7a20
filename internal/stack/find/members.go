package find

import (
	"context"
	"slices"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// Members reads in full the objects that were deployed for a stack, which leaves out the Pods that `run` made.
// used are the kinds that its record names.
func Members(ctx context.Context, client *cluster.Client, catalog *cluster.Catalog, id lease.ID, used []string) ([]cluster.Object, error) {
	selector := id.Pairs()
	members := func(search cluster.Search) ([]cluster.Object, error) {
		search.Selector = id.Selector
		live, err := client.Search(ctx, catalog, search)
		return slices.DeleteFunc(live.Objects, func(object cluster.Object) bool {
			return stack.IsRunPod(object) || selector.MembershipOf(object, object.Kind.Kind, false) != stack.Member
		}), err
	}
	found, err := members(cluster.Search{Metadata: catalog.Searchable(id.Global), Required: used})
	if err != nil {
		return nil, err
	}
	kinds := cluster.KindsOf(found)
	return members(cluster.Search{Whole: kinds, Required: slices.Concat(used, cluster.KindNames(kinds))})
}
