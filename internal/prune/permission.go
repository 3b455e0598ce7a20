package prune

import (
	"context"
	"fmt"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/problem"
)

// CheckPermission refuses to go on if the user may not delete the objects.
func CheckPermission(ctx context.Context, permissions *cluster.Permissions, objects []cluster.Object) error {
	kinds := cluster.KindsOf(objects)
	return parallel.Each(len(kinds), kinds, func(_ int, kind cluster.Kind) error {
		var denied []string
		for _, object := range objects {
			if object.Kind == kind && object.GetDeletionTimestamp() == nil && permissions.Deny(ctx, "delete", kind, object.GetName()) {
				denied = append(denied, object.Ref().String())
			}
		}
		if len(denied) == 0 {
			return nil
		}
		return problem.Problem{
			Cause:  "this user may not delete " + nameSome(denied),
			Remedy: fmt.Sprintf("grant this user delete on %s, or delete them by hand", kind.Resource().GroupResource()),
		}
	})
}
