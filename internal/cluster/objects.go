package cluster

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

const pageSize = 500

// NamespaceFor is the namespace in which objects of kind live: the client's, or none.
func (c *Client) NamespaceFor(kind Kind) string {
	if kind.Namespaced {
		return c.Namespace
	}
	return ""
}

func (c *Client) request(verb string, resource schema.GroupVersionResource, namespace string) *rest.Request {
	return c.rest.Verb(verb).AbsPath(apiPath(resource.Group), resource.Group, resource.Version).
		NamespaceIfScoped(namespace, namespace != "").Resource(resource.Resource)
}

// decode reads an answer in one pass, where the dynamic client would take three.
func decode[T any](ctx context.Context, request *rest.Request) (T, error) {
	var value T
	answer := request.Do(ctx)
	if err := answer.Error(); err != nil {
		return value, err
	}
	body, _ := answer.Raw()
	if utiljson.Unmarshal(body, &value) != nil {
		// The decoder's own message could quote a Secret.
		return value, fmt.Errorf("the answer from %s is not a Kubernetes object", request.URL().Path)
	}
	return value, nil
}

func decodeObject(ctx context.Context, request *rest.Request) (*unstructured.Unstructured, error) {
	fields, err := decode[map[string]any](ctx, request)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{Object: fields}
	if object.GetName() == "" {
		return nil, fmt.Errorf("the answer from %s is not a Kubernetes object", request.URL().Path)
	}
	return object, nil
}

// Find reads one object. It returns nil, and no error, if there is none.
func (c *Client) Find(ctx context.Context, kind Kind, name string) (*unstructured.Unstructured, error) {
	object, err := decodeObject(ctx, c.request("GET", kind.Resource(), c.NamespaceFor(kind)).Name(name))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// Write is one request that changes an object.
type Write struct {
	Verb      string // POST, PUT or PATCH
	Name      string
	Body      []byte
	PatchType types.PatchType
	Manager   string
	Force     bool // take fields from other managers in a server-side apply
	DryRun    bool
}

// Send makes a write with strict field validation, and returns the object as the server has it.
func (c *Client) Send(ctx context.Context, kind Kind, write Write) (*unstructured.Unstructured, error) {
	contentType := "application/json"
	if write.PatchType != "" {
		contentType = string(write.PatchType)
	}
	request := c.request(write.Verb, kind.Resource(), c.NamespaceFor(kind)).
		SetHeader("Content-Type", contentType).Body(write.Body).
		Param("fieldManager", write.Manager).Param("fieldValidation", metav1.FieldValidationStrict)
	if write.Verb != "POST" {
		request.Name(write.Name)
	}
	if write.Force {
		request.Param("force", "true")
	}
	if write.DryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return decodeObject(ctx, request)
}

// Delete removes exactly the version of the object that was read, and its dependants in the
// background. Anything else under that name gives a conflict. Already gone is success.
func (c *Client) Delete(ctx context.Context, kind Kind, live metav1.Object) error {
	err := c.Metadata.Resource(kind.Resource()).Namespace(live.GetNamespace()).Delete(ctx, live.GetName(), metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// List reads every page of a list.
func (c *Client) List(ctx context.Context, resource schema.GroupVersionResource, namespace string, opts metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	type page struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ListMeta  `json:"metadata"`
		Items           []map[string]any `json:"items"`
	}
	items, version, err := allPages(opts, func(opts metav1.ListOptions) ([]unstructured.Unstructured, metav1.ListMeta, error) {
		read, err := decode[page](ctx, c.request("GET", resource, namespace).
			SpecificallyVersionedParams(&opts, metav1.ParameterCodec, metav1.SchemeGroupVersion))
		if err == nil && read.Kind == "" {
			err = fmt.Errorf("the answer for %s is not a list", resource.GroupResource())
		}
		items := make([]unstructured.Unstructured, len(read.Items))
		for i, fields := range read.Items {
			items[i].Object = fields
			if items[i].GetKind() == "" {
				items[i].SetAPIVersion(read.APIVersion)
				items[i].SetKind(strings.TrimSuffix(read.Kind, "List"))
			}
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

// ListMetadata is List for when the objects' metadata is enough.
func (c *Client) ListMetadata(ctx context.Context, kind Kind, selector string) ([]metav1.PartialObjectMetadata, error) {
	lister := c.Metadata.Resource(kind.Resource()).Namespace(c.NamespaceFor(kind))
	items, _, err := allPages(metav1.ListOptions{LabelSelector: selector}, func(opts metav1.ListOptions) ([]metav1.PartialObjectMetadata, metav1.ListMeta, error) {
		page, err := lister.List(ctx, opts)
		if err != nil {
			return nil, metav1.ListMeta{}, err
		}
		return page.Items, page.ListMeta, nil
	})
	return items, err
}

// allPages returns a whole list or none of it. When a continue token expires it starts over, unpaged.
func allPages[T any](opts metav1.ListOptions, read func(metav1.ListOptions) ([]T, metav1.ListMeta, error)) (all []T, version string, err error) {
	opts.Limit = pageSize
	for {
		items, page, err := read(opts)
		switch {
		case opts.Continue != "" && (apierrors.IsResourceExpired(err) || apierrors.IsGone(err)):
			all, opts.Continue, opts.Limit = nil, "", 0
			continue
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
