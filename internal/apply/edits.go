package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/kube/managed"
	"github.com/kdeploy/kdeploy/internal/phrase"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// EditWarning names the fields that were added to the object with kubectl and that the change keeps, or returns "".
// Only an object that has some costs a dry run, which tells them from the defaults that kubectl was credited with.
func (a *Applier) EditWarning(ctx context.Context, c Change, mayDryRun bool) string {
	if c.merge == nil || c.merge.revertEdits || len(c.merge.edits()) == 0 {
		return ""
	}
	edits, remedy := filter(c.merge.edits(), func(e extra) bool { return e.isIn(cmp.Or(c.Preview, c.merge.merged)) }), howToRevert(&c)
	if mayDryRun {
		// If the dry runs fail, managedFields is all there is to go by.
		_ = a.retry(ctx, &c, func() error {
			kept, err := a.keptEdits(ctx, &c)
			if err == nil {
				edits = kept
			}
			return err
		})
	}
	if len(edits) == 0 {
		return ""
	}
	return c.Source.Problem("it keeps what was added by hand with kubectl: "+listPaths(edits), "add that to the template, or "+remedy).Error()
}

func (a *Applier) keptEdits(ctx context.Context, c *Change) ([]extra, error) {
	if c.needsDryRun() {
		if err := a.dryRun(ctx, c); err != nil {
			return nil, err
		}
	}
	if c.merge == nil {
		return nil, nil
	}
	after := cmp.Or(c.Preview, c.merge.merged)
	edits := filter(c.merge.edits(), func(e extra) bool { return e.isIn(after) })
	write, err := c.patchTo(withoutServerFields(after).DeepCopy(), edits, c.merge.last)
	if err != nil || len(edits) == 0 {
		return nil, err
	}
	without, err := a.try(ctx, c, write)
	if isRefusal(err) {
		return edits, nil
	}
	return filter(edits, func(e extra) bool { return err == nil && !e.isIn(without) }), err
}

func howToRevert(c *Change) string {
	if mark, marked := stack.MarkOf(c.Live); marked && c.merge.shared {
		return "remove it by deploying " + stack.Name(mark) + " with --revert-edits"
	}
	return "remove it with --revert-edits"
}

func listPaths(extras []extra) string {
	var paths []string
	for _, e := range extras {
		paths = append(paths, e.path.String())
	}
	return phrase.List(paths, 20)
}

// blameExtras returns the refusal, unless the template passes once what others added is left out. The error then says so.
func (a *Applier) blameExtras(ctx context.Context, c *Change, removed []extra, refusal error) error {
	status, fromServer := errors.AsType[*apierrors.StatusError](refusal)
	if !fromServer || !apierrors.IsInvalid(refusal) || status.Status().Details == nil || c.mayBeReplaced() {
		return refusal
	}
	var failure error // such as a conflict, after which everything is tried again
	passes := func(without []extra) bool {
		_, err := a.tryWithout(ctx, c, slices.Concat(removed, without))
		if err != nil && !isRefusal(err) {
			failure = err
		}
		return err == nil
	}
	blamed := except(c.merge.where(func(e extra) bool { return e.author >= byPerson }), removed...)
	if edits := except(c.merge.edits(), removed...); len(edits) > 0 && passes(edits) {
		blamed = edits
	} else if len(blamed) == len(edits) || !passes(blamed) {
		return cmp.Or(failure, refusal)
	}
	for _, e := range blamed {
		if fewer := except(blamed, e); len(fewer) > 0 && passes(fewer) {
			blamed = fewer
		}
	}
	if failure != nil {
		return failure
	}
	var causes []string
	for _, cause := range status.Status().Details.Causes {
		causes = append(causes, cause.Field+": "+withoutValue(cause.Message, c.Kind.GroupKind() == kube.Secret))
	}
	who, remedy := "by hand with kubectl", howToRevert(c)
	if slices.ContainsFunc(blamed, func(e extra) bool { return e.author == byController }) {
		who, remedy = "by another program", "remove that from the live object; `kubectl get --show-managed-fields` shows who added it"
	}
	return c.Source.Problem(fmt.Sprintf("the template is valid, but not together with what was added %s: %s (%s)", who, listPaths(blamed), strings.Join(causes, "; ")), remedy)
}

// conflictsOnlyWithKubectl reports whether err is a server-side apply's conflict, and all of it with edits by hand.
func conflictsOnlyWithKubectl(err error) bool {
	status, fromServer := errors.AsType[*apierrors.StatusError](err)
	if !fromServer || !apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict) {
		return false
	}
	return !slices.ContainsFunc(status.Status().Details.Causes, func(cause metav1.StatusCause) bool {
		return !isKubectl(strings.TrimPrefix(cause.Message, `conflict with "`))
	})
}

// tryOverEdits is the dry run of a write. A server-side apply that conflicts only with kubectl is forced if edits are to be reverted,
// or if it changes none of kubectl's values: the server compares values before it fills in defaults, so a blank
// conflicts with its own default.
func (a *Applier) tryOverEdits(ctx context.Context, c *Change, write cluster.Write) (cluster.Write, *unstructured.Unstructured, error) {
	preview, conflict := a.try(ctx, c, write)
	if !conflictsOnlyWithKubectl(conflict) {
		return write, preview, conflict
	}
	write.Force = true
	preview, err := a.try(ctx, c, write)
	if !c.merge.revertEdits && (isRefusal(err) || err == nil && changesKubectlsFields(c.Live, preview)) {
		return write, nil, conflict
	}
	return write, preview, err
}

func changesKubectlsFields(live, after *unstructured.Unstructured) bool {
	entries := live.GetManagedFields()
	for i := range entries {
		entries[i].Subresource = "" // so that kubectl scale counts
	}
	fields := managed.By(entries, func(entry metav1.ManagedFieldsEntry) bool { return isKubectl(entry.Manager) })
	return !kube.Equal(fields.Extract(live.Object), fields.Extract(after.Object))
}
