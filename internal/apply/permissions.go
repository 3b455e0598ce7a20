package apply

import (
	"context"
	"fmt"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/result"
)

// CheckPermissions refuses a change whose later requests the user may not make. Its dry run tries only one of them.
func CheckPermissions(ctx context.Context, permissions *cluster.Permissions, c Change) error {
	needs := func(purpose string, verbs ...string) error {
		for _, verb := range verbs {
			if permissions.Deny(ctx, verb, c.Kind, c.Name) {
				return c.Source.Problem(fmt.Sprintf("%s, and this user may not %s it", purpose, verb),
					fmt.Sprintf("grant this user %s on %s", verb, c.Kind.Resource().GroupResource()))
			}
		}
		return nil
	}
	var err error
	if c.Action == result.Replaced && c.Live.GetDeletionTimestamp() == nil {
		err = needs(fmt.Sprintf("it has to be deleted and created again (%s)", c.Reason), "delete", "list", "create")
	}
	if err == nil && c.Action.Changes() && c.upgrade {
		err = needs("it is applied on the server side", "patch")
	}
	return err
}
