package cluster

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/kdeploy/kdeploy/internal/problem"
)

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
		return value, notAnObject(request)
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
		return nil, notAnObject(request)
	}
	return object, nil
}

func notAnObject(request *rest.Request) error {
	return unexpectedAnswer(request.URL().Path, "is not a Kubernetes object")
}

func unexpectedAnswer(subject, what string) error {
	return problem.Problem{
		Cause:  fmt.Sprintf("the answer for %s %s", subject, what),
		Remedy: "check the server in the kubeconfig, and any proxy or gateway on the way to it",
	}
}

// unlessAbsent drops the API server's word that an object does not exist. A bare 404 is not that:
// a gateway with no route sends one too. For a custom kind it is all there is once the CRD has gone.
func unlessAbsent(kind Kind, err error) error {
	switch {
	case !apierrors.IsNotFound(err):
		return err
	case kind.Custom() || !apierrors.IsUnexpectedServerError(err):
		return nil
	}
	return foreignNotFound(kind.Resource())
}

func foreignNotFound(resource schema.GroupVersionResource) error {
	return unexpectedAnswer(resource.GroupResource().String(), "is a 404 that is not the API server's")
}

// Find reads one object. It returns nil, and no error, if there is none.
func (c *Client) Find(ctx context.Context, kind Kind, name string) (*unstructured.Unstructured, error) {
	object, err := decodeObject(ctx, c.request("GET", kind.Resource(), c.NamespaceFor(kind)).Name(name))
	if object != nil {
		c.MaskIfSecret(object)
	}
	return object, unlessAbsent(kind, err)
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
	object, err := decodeObject(ctx, request)
	if err == nil {
		c.repeated.shareIn(object)
	}
	return object, err
}

// Delete removes exactly the version of the object that was read, and its dependants in the
// background. Anything else under that name gives a conflict. Already gone is success.
func (c *Client) Delete(ctx context.Context, kind Kind, live metav1.Object) error {
	// An admission rule may quote the Secret that is being deleted, so its values are read first.
	if _, whole := live.(*unstructured.Unstructured); kind == Secrets && !whole {
		if _, err := c.In(live.GetNamespace()).Find(ctx, kind, live.GetName()); err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	options, err := utiljson.Marshal(metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions:     &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil {
		return err
	}
	request := c.request("DELETE", kind.Resource(), live.GetNamespace()).Name(live.GetName()).SetHeader("Content-Type", "application/json").Body(options)
	answer, err := decode[metav1.TypeMeta](ctx, request)
	if err == nil && answer.Kind == "" {
		return notAnObject(request)
	}
	if kind.Custom() && apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err) {
		catalog, err := c.Discover(ctx)
		if err != nil {
			return err
		}
		if _, served := catalog.Lookup(kind.GroupVersionKind); served {
			return foreignNotFound(kind.Resource())
		}
	}
	return unlessAbsent(kind, err)
}
