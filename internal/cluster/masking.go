package cluster

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/redact"
)

// Redactor masks what the client has read from Secrets, and whatever else is secret in this run.
func (c *Client) Redactor() *redact.Redactor { return c.redactor }

// MaskIfSecret has the values of an object masked from now on, if it is a Secret.
// Everything that reads objects from the server calls it.
func (c *Client) MaskIfSecret(object *unstructured.Unstructured) {
	c.redactor.AddName(object.GetKind(), object.GetName())
	if kube.KindOf(object) != kube.Secret {
		return
	}
	c.redactor.AddSecret(object)
	if id := (types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}); c.FirstMaskedSecret(id.Namespace, id.Name) == nil {
		metadata := unstructured.Unstructured{Object: map[string]any{"metadata": object.Object["metadata"]}}
		c.secrets.LoadOrStore(id, metadata.DeepCopy())
	}
}

// FirstMaskedSecret returns the metadata that a Secret had when the client first read it, or nil if it has not.
// The values that the Secret had lost by then are not masked.
func (c *Client) FirstMaskedSecret(namespace, name string) metav1.Object {
	stored, _ := c.secrets.Load(types.NamespacedName{Namespace: namespace, Name: name})
	metadata, _ := stored.(metav1.Object)
	return metadata
}
