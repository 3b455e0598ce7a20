// Package operation holds what every cluster command works with.
package operation

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
	"github.com/kdeploy/kdeploy/internal/secrets"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// Env is a command's connection, its ways to speak, and the settings that all commands share.
type Env struct {
	Cluster     *cluster.Client
	Progress    result.Progress
	Redactor    *secrets.Redactor
	Concurrency int
	Holder      string // how this process is named to those who wait for its lock
	LockTimeout time.Duration
	LogLines    int
	NoLogs      bool
	NoEvents    bool
}

// Watcher judges the objects of one stack.
func (e Env) Watcher(selector stack.Selector) rollout.Watcher {
	return rollout.Watcher{Cluster: e.Cluster, Selector: selector, Progress: e.Progress, LogLines: e.LogLines, NoLogs: e.NoLogs, NoEvents: e.NoEvents}
}

// Locker takes stacks' locks.
func (e Env) Locker() lease.Locker {
	return lease.Locker{Cluster: e.Cluster, Holder: e.Holder, Timeout: e.LockTimeout, Progress: e.Progress}
}

// LockExisting takes a stack's lock if it has a Lease. An account that may not use Leases is warned.
func (e Env) LockExisting(ctx context.Context, id lease.ID) (*lease.Lock, error) {
	lock, err := e.Locker().Acquire(ctx, id, nil)
	if errors.Is(err, lease.ErrNotAllowed) {
		e.WarnUnlocked()
		return lock, nil
	}
	return lock, err
}

// WarnUnlocked says what an account loses by not being allowed to use Leases.
func (e Env) WarnUnlocked() {
	e.Progress.Warn("this account may not use Leases, so nothing stops two commands from changing this stack at once; " +
		"grant get, list, create, update and delete on leases.coordination.k8s.io")
}

// WarnIf reports an error that does not change the command's outcome.
func (e Env) WarnIf(err error) {
	if err != nil {
		e.Progress.Warn(err.Error())
	}
}

// Survey discovers the cluster's kinds and, unless the client has none, checks its namespace.
func (e Env) Survey(ctx context.Context, res *result.Result) (catalog *cluster.Catalog, err error) {
	var group errgroup.Group
	if e.Cluster.Namespace != "" {
		group.Go(func() (err error) {
			res.NamespaceLabels, err = e.Cluster.CheckNamespace(ctx)
			return err
		})
	}
	catalog, err = e.Cluster.Discover(ctx)
	if namespaceErr := group.Wait(); err == nil {
		err = namespaceErr
	}
	return catalog, err
}

// TakeInventory lists objects, and warns of or refuses the gaps, as inventory.Check does.
func (e Env) TakeInventory(ctx context.Context, catalog *cluster.Catalog, request inventory.Request, used []string) (inventory.Inventory, error) {
	live := inventory.Take(ctx, e.Cluster, request)
	if ctx.Err() != nil {
		return live, ctx.Err()
	}
	warnings, err := live.Check(catalog, used)
	for _, warning := range warnings {
		e.Progress.Warn(warning)
	}
	return live, err
}

// ReadLease reads a stack's Lease without locking it. It returns nil if there is none to be seen.
func (e Env) ReadLease(ctx context.Context, id lease.ID) (*lease.Lease, error) {
	seen, err := lease.Read(ctx, e.Cluster, id)
	switch {
	case apierrors.IsForbidden(err):
		return nil, nil
	case seen == nil:
		return nil, e.Cluster.Explain(err)
	}
	return seen, seen.Unreadable
}
