package cluster

import (
	"context"
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// ListMetadata is List for when the objects' metadata is enough.
func (c *Client) ListMetadata(ctx context.Context, kind Kind, selector string) ([]metav1.PartialObjectMetadata, error) {
	items, _, err := c.ListMetadataWithVersion(ctx, kind, metav1.ListOptions{LabelSelector: selector})
	return items, err
}

// ListMetadataWithVersion is ListMetadata that also returns the resourceVersion from which to watch.
func (c *Client) ListMetadataWithVersion(ctx context.Context, kind Kind, opts metav1.ListOptions) (items []metav1.PartialObjectMetadata, version string, err error) {
	err = c.metadataOrWhole(ctx, func() (err error) {
		items, version, err = c.listOnlyMetadata(ctx, kind, opts)
		for i := range items {
			c.redactor.AddName(kind.Kind, items[i].Name)
		}
		return err
	}, func() error {
		list, err := c.List(ctx, kind.Resource(), c.NamespaceFor(kind), opts)
		if err != nil {
			return err
		}
		for i := range list.Items {
			items = append(items, *meta.AsPartialObjectMetadata(&list.Items[i]))
		}
		version = list.GetResourceVersion()
		return nil
	})
	return items, version, err
}

func (c *Client) listOnlyMetadata(ctx context.Context, kind Kind, opts metav1.ListOptions) ([]metav1.PartialObjectMetadata, string, error) {
	lister := c.Metadata.Resource(kind.Resource()).Namespace(c.NamespaceFor(kind))
	return allPages(kind.Resource(), opts, func(opts metav1.ListOptions) ([]metav1.PartialObjectMetadata, metav1.ListMeta, error) {
		page, err := lister.List(ctx, opts)
		switch {
		case runtime.IsMissingKind(err) || runtime.IsMissingVersion(err): // these quote the answer, which may hold Secrets
		case err != nil:
			return nil, metav1.ListMeta{}, err
		case !lacksVersion(kind.Resource(), page.ListMeta):
			return page.Items, page.ListMeta, nil
		}
		return nil, metav1.ListMeta{}, notAList(kind.Resource())
	})
}

// WatchMetadata watches a kind. Each event holds a *metav1.PartialObjectMetadata, or an error.
func (c *Client) WatchMetadata(ctx context.Context, kind Kind, opts metav1.ListOptions) (stream watch.Interface, err error) {
	err = c.metadataOrWhole(ctx, func() (err error) {
		stream, err = c.Metadata.Resource(kind.Resource()).Namespace(c.NamespaceFor(kind)).Watch(ctx, opts)
		return err
	}, func() error {
		whole, err := c.Dynamic.Resource(kind.Resource()).Namespace(c.NamespaceFor(kind)).Watch(ctx, opts)
		if err != nil {
			return err
		}
		stream = watch.Filter(whole, func(event watch.Event) (watch.Event, bool) {
			if object, isObject := event.Object.(*unstructured.Unstructured); isObject && event.Type != watch.Error {
				c.MaskIfSecret(object)
				event.Object = meta.AsPartialObjectMetadata(object)
			}
			return event, true
		})
		return nil
	})
	return stream, err
}

// metadataOrWhole asks for metadata only, and for whole objects if that is refused, as it is by proxies that
// filter what they pass on. Once that has helped, the command asks only for whole objects.
func (c *Client) metadataOrWhole(ctx context.Context, metadataOnly, whole func() error) error {
	if !c.wholeOnly.Load() {
		if err := metadataOnly(); err == nil || ctx.Err() != nil || !mayBeAboutFormat(err) {
			return err
		}
	}
	err := whole()
	if err == nil {
		c.wholeOnly.Store(true)
	}
	return err
}

// mayBeAboutFormat reports whether a request that failed might succeed if it asked for whole objects.
func mayBeAboutFormat(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		_, noAnswer := errors.AsType[unreachable](err)
		return !noAnswer && !isPluginFailure(err)
	}
	switch status.Status().Code {
	case http.StatusForbidden:
		return !strings.Contains(err.Error(), ` resource "`) // how the API server words a missing permission
	case http.StatusUnauthorized, http.StatusNotFound, http.StatusGone, http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return false
	}
	return true
}
