package apply

import (
	"context"
	"encoding/json"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/managed"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// annotationHeadroom is left for the mark and for what controllers add.
const annotationHeadroom = 4 << 10

// wantsServerSide reports whether the user asked for it, or last would not fit among the annotations.
func (a *Applier) wantsServerSide(c *Change, last string) bool {
	size := len(stack.LastAppliedKey) + len(last) + annotationHeadroom
	annotations := c.desired.GetAnnotations()
	for key, value := range annotations {
		size += len(key) + len(value)
	}
	if c.Live != nil {
		for key, value := range c.Live.GetAnnotations() {
			if _, ours := annotations[key]; !ours && key != stack.LastAppliedKey {
				size += len(key) + len(value)
			}
		}
	}
	return a.ServerSide || size > apivalidation.TotalAnnotationSizeLimitB
}

// serverSideApply names the UID as well as the version: with only that, a deleted object would be created.
func serverSideApply(desired, live *unstructured.Unstructured, force bool) (cluster.Write, error) {
	object := desired.DeepCopy()
	object.SetUID(live.GetUID())
	object.SetResourceVersion(live.GetResourceVersion())
	body, err := json.Marshal(object.Object)
	write := patchWrite(live.GetName(), types.ApplyYAMLPatchType, body)
	write.Force = force
	return write, err
}

// handOverFields follows the POST or client-side patch that gave an object its content. It changes
// only who manages the fields: server-side apply takes them, and the earlier appliers let go, so
// that a field is removed when it later leaves the template.
func (a *Applier) handOverFields(ctx context.Context, c *Change, earlier func(metav1.ManagedFieldsEntry) bool) error {
	write, err := serverSideApply(c.desired, c.Live, true)
	if err != nil {
		return err
	}
	applied, err := a.Cluster.Send(ctx, c.Kind, write)
	if err != nil {
		return err
	}
	body, err := managed.Patch(applied.GetResourceVersion(), slices.DeleteFunc(applied.GetManagedFields(), earlier))
	if err != nil {
		return err
	}
	tidied, err := a.Cluster.Send(ctx, c.Kind, patchWrite(c.Name, mergePatch, body))
	if err == nil {
		c.Live = tidied
	}
	return err
}
