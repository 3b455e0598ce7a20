package cluster

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/kdeploy/kdeploy/internal/problem"
)

// Version is the server's, such as v1.34.3.
func (c *Client) Version(ctx context.Context) (string, error) {
	info, err := decode[version.Info](ctx, c.rest.Get().AbsPath("/version"))
	if err != nil {
		return "", c.explainFirst("learn the version", err)
	}
	return info.GitVersion, nil
}

// Scopes holds every kind that is served, and whether it is namespaced.
func (c *Catalog) Scopes() map[schema.GroupVersionKind]bool {
	scopes := make(map[schema.GroupVersionKind]bool, len(c.byVersion))
	for gvk, kind := range c.byVersion {
		scopes[gvk] = kind.Namespaced
	}
	return scopes
}

// LookUp reads for a chart's lookup: the object of that name, or for "" all of them. A kind that is not served has none.
// A read that fails is an error, since the chart would answer "none" with a new password.
func (c *Client) LookUp(ctx context.Context, catalog *Catalog, gvk schema.GroupVersionKind, namespace, name string) (found []unstructured.Unstructured, err error) {
	kind, served := catalog.Lookup(gvk)
	switch in := c.In(namespace); {
	case !served && slices.Contains(catalog.Unavailable, gvk.Group):
		return nil, Unavailable(gvk.Group)
	case !served:
	case name == "":
		var list *unstructured.UnstructuredList
		if list, err = in.List(ctx, kind.Resource(), in.NamespaceFor(kind), metav1.ListOptions{}); err == nil {
			found = list.Items
		}
	default:
		var object *unstructured.Unstructured
		if object, err = in.Find(ctx, kind, name); object != nil {
			found = append(found, *object)
		}
	}
	if apierrors.IsForbidden(err) {
		return nil, problem.Problem{Cause: fmt.Sprintf("the chart's lookup is refused: %v", err), Remedy: "grant this user that permission, or set the values that spare the chart the lookup"}
	}
	if err != nil {
		return nil, c.ExplainFinal(fmt.Errorf("the chart's lookup of %s failed: %w", kind.Plural, err))
	}
	return found, nil
}
