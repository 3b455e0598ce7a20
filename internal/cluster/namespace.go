package cluster

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kdeploy/kdeploy/internal/problem"
)

// NamespaceState is what a command needs of its namespace.
type NamespaceState int

// The states. A namespace that is being deleted takes every object with it, so nothing in it can be called deployed.
const (
	Existing NamespaceState = iota
	Active                  // and not being deleted
)

// CheckNamespace makes sure that the client's namespace is in the wanted state, and returns its labels.
// A user who may not read namespaces is taken to have named one that exists.
func (c *Client) CheckNamespace(ctx context.Context, wanted NamespaceState) (labels map[string]string, err error) {
	terminating := problem.Problem{
		Cause:  fmt.Sprintf("namespace %s is being deleted, with everything in it", c.Namespace),
		Remedy: "wait until it has gone and create it again, or use another namespace",
	}
	namespace, err := c.Find(ctx, Namespaces, c.Namespace)
	switch {
	case apierrors.IsForbidden(err) && wanted == Active && c.refusesNewObjects(ctx):
		return nil, terminating
	case apierrors.IsForbidden(err):
		return nil, nil
	case err != nil:
		return nil, c.explainFirst("read namespace "+c.Namespace, err)
	case namespace == nil:
		return nil, problem.Problem{
			Cause:  fmt.Sprintf("namespace %s does not exist", c.Namespace),
			Remedy: "check its name, or create it with: kubectl create namespace " + c.Namespace,
		}
	case wanted == Active && namespace.GetDeletionTimestamp() != nil:
		return nil, terminating
	}
	return namespace.GetLabels(), nil
}

// refusesNewObjects finds out by a dry run whether the namespace is being deleted. It tries a Lease, which a user who deploys may create.
func (c *Client) refusesNewObjects(ctx context.Context) bool {
	const lease = `{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"generateName": "kdeploy-"}}`
	_, err := c.Send(FewRetries(ctx), Leases, Write{Verb: "POST", Body: []byte(lease), DryRun: true})
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// DiscoverNamespace is Discover and, unless the client has no namespace, CheckNamespace, in one round trip.
func (c *Client) DiscoverNamespace(ctx context.Context, wanted NamespaceState) (catalog *Catalog, namespaceLabels map[string]string, err error) {
	var group errgroup.Group
	if c.Namespace != "" {
		group.Go(func() (err error) {
			namespaceLabels, err = c.CheckNamespace(ctx, wanted)
			return err
		})
	}
	catalog, err = c.Discover(ctx)
	if namespaceErr := group.Wait(); err == nil {
		err = namespaceErr
	}
	return catalog, namespaceLabels, err
}
