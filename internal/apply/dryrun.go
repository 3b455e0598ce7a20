package apply

import (
	"context"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// DryRun tries the change on the server, and returns it corrected by what that shows.
// An error from the server is returned as it came; Explain words it.
func (a *Applier) DryRun(ctx context.Context, c Change) (Change, error) {
	err := a.retry(ctx, &c, func() error { return a.dryRun(ctx, &c) })
	return c, err
}

func (a *Applier) dryRun(ctx context.Context, c *Change) error {
	if !c.Action.Changes() {
		return nil
	}
	preview, err := a.preview(ctx, c)
	if c.Action == result.Replaced && apierrors.IsAlreadyExists(err) {
		return nil // the name is checked last, so the new object is valid
	}
	if c.Action == result.Configured && c.merge.onlyReverts() && c.merge.revertEdits && apierrors.IsInvalid(err) {
		return c.Source.Problem("the server refuses to undo what was added by hand: "+err.Error(),
			"leave out --revert-edits, or delete the object so that it is created again")
	}
	if c.Action == result.Configured && showsChange(c, preview, err) && (err != nil || !c.merge.onlyReverts()) {
		if reason := a.whyChangeReplaces(c, isImmutable(err)); reason != "" {
			if err := a.revise(ctx, c, func(next *Change) error { return a.planReplacement(next, reason) }); err != nil {
				return err
			}
			return a.dryRun(ctx, c)
		}
	}
	if err != nil {
		return err
	}
	preview.SetManagedFields(nil) // nothing reads them, and they are half of its memory
	c.Preview = preview
	if c.Action == result.Configured && !c.restored && !differs(c.Live, preview) {
		c.Action = result.Unchanged
	}
	return nil
}

func (a *Applier) preview(ctx context.Context, c *Change) (*unstructured.Unstructured, error) {
	if c.Action == result.Configured && c.flipsHeadless {
		return nil, apierrors.NewInvalid(c.Kind.GroupKind(), c.Name, field.ErrorList{field.Forbidden(field.NewPath("spec", "clusterIP"), "field is immutable")})
	}
	if c.merge != nil {
		return a.resolveMerge(ctx, c)
	}
	write := c.write
	if c.Action == result.Replaced && c.Kind.GroupKind() == kube.Service {
		write.Body = withoutOwnAllocations(write.Body, c.Live)
	}
	return a.try(ctx, c, write)
}

// try sends a write as a dry run.
func (a *Applier) try(ctx context.Context, c *Change, write cluster.Write) (*unstructured.Unstructured, error) {
	write.DryRun = true
	return a.Cluster.Send(ctx, c.Kind, write)
}

// TryCreation sends the dry run of a creation, and does not look at what may exist under its name.
func TryCreation(ctx context.Context, client *cluster.Client, c Change) error {
	_, err := (&Applier{Cluster: client}).try(ctx, &c, c.write)
	return err
}

// showsChange reports whether the dry run of an update shows a change to the object's content.
func showsChange(c *Change, preview *unstructured.Unstructured, err error) bool {
	switch {
	case err == nil:
		return differs(c.Live, preview, stack.MarkKey, stack.LastAppliedKey, annotation.ConfigDigestsKey)
	case RefusesDryRuns(err):
		before, after := c.States()
		return differs(before, after, stack.MarkKey, annotation.ConfigDigestsKey)
	}
	// Some updates are invalid only as updates, and say so in many ways; the dry run of the
	// new object then finds what is wrong with the object itself.
	return apierrors.IsInvalid(err)
}

// RefusesDryRuns reports whether err says only that the change cannot be tried in advance.
func RefusesDryRuns(err error) bool {
	if err == nil {
		return false
	}
	message := strings.ReplaceAll(strings.ToLower(err.Error()), "-", " ")
	return strings.Contains(message, "not support dry run") || strings.Contains(message, "dry run is not supported")
}

// differs compares two states of an object, apart from what the server maintains and the named annotations.
func differs(before, after *unstructured.Unstructured, ignoredAnnotations ...string) bool {
	content := func(object *unstructured.Unstructured) map[string]any {
		lean := withoutServerFields(object)
		lean.SetResourceVersion("")
		lean.SetGeneration(0)
		annotations := kube.MapAt(lean.Object, "metadata", "annotations")
		for _, key := range ignoredAnnotations {
			delete(annotations, key)
		}
		if len(annotations) == 0 {
			lean.SetAnnotations(nil)
		}
		return lean.Object
	}
	return !reflect.DeepEqual(content(before), content(after))
}
