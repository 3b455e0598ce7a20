package cluster

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

const pageSize = 500

// List reads every page of a list.
func (c *Client) List(ctx context.Context, resource schema.GroupVersionResource, namespace string, opts metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	type page struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ListMeta  `json:"metadata"`
		Items           []map[string]any `json:"items"`
	}
	items, version, err := allPages(resource, opts, func(opts metav1.ListOptions) ([]unstructured.Unstructured, metav1.ListMeta, error) {
		read, err := decode[page](ctx, c.request("GET", resource, namespace).
			SpecificallyVersionedParams(&opts, metav1.ParameterCodec, metav1.SchemeGroupVersion))
		if err == nil && (read.Kind == "" || read.Kind == "Status" || lacksVersion(resource, read.Metadata)) {
			err = notAList(resource)
		}
		items := make([]unstructured.Unstructured, len(read.Items))
		for i, fields := range read.Items {
			items[i].Object = fields
			if items[i].GetKind() == "" {
				items[i].SetAPIVersion(read.APIVersion)
				items[i].SetKind(strings.TrimSuffix(read.Kind, "List"))
			}
			c.MaskIfSecret(&items[i])
			c.repeated.shareIn(&items[i])
		}
		return items, read.Metadata, err
	})
	if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{Items: items}
	list.SetResourceVersion(version)
	return list, nil
}

// lacksVersion tells an answer that merely has no items from an empty list. Only an extension server may omit the version.
func lacksVersion(resource schema.GroupVersionResource, page metav1.ListMeta) bool {
	return page.ResourceVersion == "" && scheme.Scheme.IsGroupRegistered(resource.Group)
}

func notAList(resource schema.GroupVersionResource) error {
	return unexpectedAnswer(resource.GroupResource().String(), "is not a list")
}

// allPages returns a whole list or none of it. When a continue token expires it starts over, unpaged.
func allPages[T any](resource schema.GroupVersionResource, opts metav1.ListOptions, read func(metav1.ListOptions) ([]T, metav1.ListMeta, error)) (all []T, version string, err error) {
	opts.Limit = pageSize
	for {
		items, page, err := read(opts)
		switch {
		case opts.Continue != "" && (apierrors.IsResourceExpired(err) || apierrors.IsGone(err)):
			all, opts.Continue, opts.Limit = nil, "", 0
			continue
		case apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err) && scheme.Scheme.IsGroupRegistered(resource.Group):
			return nil, "", foreignNotFound(resource)
		case err != nil:
			return nil, "", err
		}
		all = append(all, items...)
		if page.Continue == "" {
			return all, page.ResourceVersion, nil
		}
		opts.Continue, opts.ResourceVersion, opts.ResourceVersionMatch = page.Continue, "", ""
	}
}
