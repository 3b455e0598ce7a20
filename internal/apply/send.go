package apply

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// mostTries bounds how often an object is read again because it keeps changing under us.
const mostTries = 12

// Rehearse sends the change as a dry run, and corrects the plan by what that shows.
// An error from the server is returned as it came; Explain words it.
func (a *Applier) Rehearse(ctx context.Context, c *Change) error {
	return a.untilFresh(ctx, c, func() error { return a.dryRun(ctx, c) })
}

func (a *Applier) dryRun(ctx context.Context, c *Change) error {
	if !c.Action.Changes() {
		return nil
	}
	write := c.write
	write.DryRun = true
	if c.Action == result.Replaced && c.Kind.GroupKind() == workload.Service {
		write.Body = withoutOwnAllocations(write.Body, c.Live)
	}
	preview, err := a.Cluster.Send(ctx, c.Kind, write)
	if c.Action == result.Replaced && apierrors.IsAlreadyExists(err) {
		return nil // the name is checked last, so the new object is valid
	}
	if c.Action == result.Configured && showsChange(c, preview, err) {
		if reason := a.whyChangeRecreates(c, isImmutable(err)); reason != "" {
			if err := a.planRecreation(ctx, c, reason); err != nil {
				return err
			}
			return a.dryRun(ctx, c)
		}
	}
	if err != nil {
		return err
	}
	c.Preview = preview
	if c.Action == result.Configured && !differs(c.Live, preview) {
		c.Action = result.Unchanged
	}
	return nil
}

// showsChange reports whether the dry run of an update shows a change to the object's content.
func showsChange(c *Change, preview *unstructured.Unstructured, err error) bool {
	switch {
	case err == nil:
		return differs(c.Live, preview, stack.MarkKey, stack.LastAppliedKey)
	case RefusesDryRuns(err):
		before, after := c.States()
		return differs(before, after, stack.MarkKey)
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

// differs compares two states of an object, apart from bookkeeping and the named annotations.
func differs(before, after *unstructured.Unstructured, ignoredAnnotations ...string) bool {
	content := func(object *unstructured.Unstructured) map[string]any {
		lean := withoutBookkeeping(object)
		lean.SetResourceVersion("")
		lean.SetGeneration(0)
		annotations := mapAt(lean.Object, "metadata", "annotations")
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

// Commit carries the change out. Afterwards Live is the stored object and Action is what was done.
func (a *Applier) Commit(ctx context.Context, c *Change) error {
	planned, reason := c.Action, c.Reason
	earlier := wroteClientSide
	if c.Live != nil {
		earlier = superseded(c.Live)
	}
	handOver, created := false, false
	err := a.untilFresh(ctx, c, func() error {
		created = created || c.foundOwnCreation()
		if c.Undecided() {
			if err := a.dryRun(ctx, c); err != nil && !RefusesDryRuns(err) {
				return err
			}
		}
		if !c.Action.Changes() {
			return nil
		}
		handOver = handOver || c.handOver
		return a.write(ctx, c)
	})
	if err == nil && handOver {
		err = a.handOverFields(ctx, c, earlier)
	}
	if err != nil {
		return a.Explain(c, err)
	}
	// A write that arrived although its answer was lost looks unchanged on the next read.
	if c.Action == result.Unchanged && !c.idle || planned == result.Replaced || planned == result.Created && created {
		c.Action, c.Reason = planned, reason
	}
	return nil
}

func (a *Applier) write(ctx context.Context, c *Change) error {
	if c.Action == result.Replaced {
		if err := a.removeCondemned(ctx, c); err != nil {
			return err
		}
	}
	if c.write.Verb == "POST" {
		c.posted = c.write.Body
	}
	stored, err := a.Cluster.Send(ctx, c.Kind, c.write)
	if err != nil {
		return err
	}
	if c.Action == result.Configured && stored.GetResourceVersion() == c.Live.GetResourceVersion() {
		c.Action, c.idle = result.Unchanged, true
	}
	c.Live = stored
	return nil
}

// untilFresh runs step, and reads and plans again whenever the object is not what was read.
func (a *Applier) untilFresh(ctx context.Context, c *Change, step func() error) error {
	for try := 1; ; try++ {
		err := step()
		if !isStale(c, err, try) || try == mostTries {
			return err
		}
		if err := backOff(ctx, try); err != nil {
			return err
		}
		if err := a.Refresh(ctx, c); err != nil {
			return err
		}
	}
}

func backOff(ctx context.Context, try int) error {
	return cluster.Sleep(ctx, wait.Jitter(time.Duration(try-1)*10*time.Millisecond, 1))
}

func isStale(c *Change, err error, try int) bool {
	switch {
	case apierrors.IsConflict(err):
		// The server compares field managers before versions, so their conflict may hide a new owner.
		return try == 1 || !apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict)
	case apierrors.IsNotFound(err):
		status, _ := errors.AsType[*apierrors.StatusError](err)
		return c.write.Verb != "POST" && status != nil && status.Status().Details != nil && status.Status().Details.Kind == c.Kind.Plural
	}
	return apierrors.IsAlreadyExists(err)
}
