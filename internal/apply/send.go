package apply

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/result"
)

// Apply makes the change. In what it returns, Live is the stored object and Action is what was done.
func (a *Applier) Apply(ctx context.Context, c Change) (Change, error) {
	err := a.apply(ctx, &c)
	return c, Explain(c, a.Cluster.Explain(err))
}

func (a *Applier) apply(ctx context.Context, c *Change) error {
	planned, reason := c.Action, c.Reason
	earlier := wroteClientSide
	if c.Live != nil {
		applied, restored := earlierApplies(c.Live), c.restored
		earlier = func(entry metav1.ManagedFieldsEntry) bool { return applied(entry) || restored && isRestorer(entry) }
	}
	upgrade, created, sent := false, false, false
	err := a.retry(ctx, c, func() error {
		created = created || c.createdByThisDeploy()
		if c.needsDryRun() {
			if err := a.dryRun(ctx, c); err != nil && !RefusesDryRuns(err) {
				return err
			}
			c.noOp = c.Action == result.Unchanged && !sent
		}
		if !c.Action.Changes() {
			return nil
		}
		sent = true
		err := a.write(ctx, c)
		if (apierrors.IsInvalid(err) || conflictsOnlyWithKubectl(err)) && c.merge != nil && c.Preview == nil {
			// There was no preflight, and the fault may lie with the merge.
			if tried := a.dryRun(ctx, c); tried == nil && c.Action.Changes() {
				err = a.write(ctx, c)
			} else if !RefusesDryRuns(tried) {
				err = tried
			}
		}
		upgrade = upgrade || c.upgrade
		return err
	})
	if err == nil && upgrade {
		err = a.upgradeToServerSide(ctx, c, earlier)
	}
	if err != nil {
		return err
	}
	// A write that arrived although its answer was lost looks unchanged on the next read.
	if c.Action == result.Unchanged && !c.noOp || planned == result.Replaced || planned == result.Created && created {
		c.Action, c.Reason = planned, reason
	}
	return nil
}

func (a *Applier) write(ctx context.Context, c *Change) error {
	if c.Action == result.Replaced {
		if err := a.deleteOld(ctx, c); err != nil {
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
		c.Action, c.noOp = result.Unchanged, true
	}
	c.Live = stored
	return nil
}

// retry runs step, and reads and plans again whenever the object is not what was read.
func (a *Applier) retry(ctx context.Context, c *Change, step func() error) error {
	reread := false
	return cluster.RetryOnConflict(func(err error) bool { return isStale(c, err, reread) }, step, func() error {
		reread = true
		return a.refresh(ctx, c)
	})
}

func isStale(c *Change, err error, reread bool) bool {
	switch {
	case apierrors.IsConflict(err):
		// The server compares field managers before versions, so their conflict may hide a new owner.
		return !reread || !apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict)
	case apierrors.IsNotFound(err):
		status, _ := errors.AsType[*apierrors.StatusError](err)
		return c.write.Verb != "POST" && status != nil && status.Status().Details != nil && status.Status().Details.Kind == c.Kind.Plural
	}
	return apierrors.IsAlreadyExists(err)
}
