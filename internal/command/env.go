// Package command holds what the command line hands to every command. The commands themselves are
// its subpackages, and none of them imports another.
package command

import (
	"context"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// Env is a command's connection to the cluster, with everything that was configured for it.
type Env struct {
	Cluster  *cluster.Client
	Progress result.Progress
	Locker   lease.Locker
	Watcher  rollout.Watcher // for the stack that the command line names
}

// Discover learns the cluster's kinds and checks the namespace, whose labels it notes in res.
func (e Env) Discover(ctx context.Context, res *result.Result) (catalog *cluster.Catalog, err error) {
	catalog, res.NamespaceLabels, err = e.Cluster.DiscoverNamespace(ctx)
	return catalog, err
}
