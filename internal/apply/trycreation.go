package apply

import (
	"context"

	"github.com/kdeploy/kdeploy/internal/cluster"
)

// TryCreation sends the dry run of a creation, and does not look at what may exist under its name.
func TryCreation(ctx context.Context, client *cluster.Client, c Change) error {
	write := c.write
	write.DryRun = true
	_, err := client.Send(ctx, c.Kind, write)
	return err
}
