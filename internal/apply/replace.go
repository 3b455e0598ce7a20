package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/duration"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
)

// whyReplace says why the live object has to go whatever the template holds, or returns "".
func whyReplace(c *Change) string {
	switch {
	case c.Live.GetDeletionTimestamp() != nil:
		return "the old one is being deleted"
	case c.Live.GetUID() == c.deleteFirst:
		return "it cannot be updated in place"
	case !c.IsPodOrJob() || c.createdByThisDeploy():
		return ""
	case c.IsTask():
		return "a task runs in every deploy"
	case c.method() == annotation.MethodReplaceForce:
		return "its deploy method is replace-force"
	}
	if finished, succeeded := kube.Finished(c.Live); finished && !succeeded {
		return "its last run failed"
	}
	return ""
}

// whyChangeReplaces says why a change to the object means creating it again, or returns "".
// immutable is set if the server has refused to make that change in place.
func (p *Planner) whyChangeReplaces(c *Change, immutable bool) string {
	// Between its deletion and its creation, a Secret's generated values are only in this program's memory.
	if c.method() == annotation.MethodReplaceForce && (immutable || !c.generates()) {
		return "its deploy method is replace-force"
	}
	if !c.IsPodOrJob() || c.posted != nil {
		return ""
	}
	finished, _ := kube.Finished(c.Live)
	suspended := kube.MapAt(c.Live.Object, "spec")["suspend"] == true
	awaited := p.AwaitJobs && !suspended && annotation.RequiredRollout.Of(c.Live) != annotation.RequireNone
	if finished || immutable && awaited {
		return "it has changed since its last run"
	}
	return ""
}

func (p *Planner) planReplacement(c *Change, reason string) error {
	c.Action, c.Reason, c.deleteFirst, c.Preview = result.Replaced, reason, c.Live.GetUID(), nil
	c.desired, c.merge, c.Warnings = p.desired(c), nil, nil
	return p.planCreation(c)
}

// checkReplacement refuses to replace an object that must not be deleted.
func (a *Applier) checkReplacement(ctx context.Context, c *Change) error {
	if c.Action != result.Replaced || c.Live.GetDeletionTimestamp() != nil {
		return nil
	}
	obstacle, err := a.Pruner.WhyNotReplace(ctx, cluster.Object{Kind: c.Kind, Object: c.Live})
	if err != nil || obstacle == "" {
		return err
	}
	return c.Source.Problem(fmt.Sprintf("it would have to be deleted and created again (%s), but %s", c.Reason, obstacle),
		"leave it as it is, or give the new one another name")
}

// ErrStillRunning is Apply's error for a Pod or Job that is to be replaced, and has begun and not ended.
// The caller waits for it, and then calls AfterRun.
var ErrStillRunning = errors.New("its run from an earlier deploy has not ended")

// AfterRun plans again once the caller has seen that live, which may be nil, has no running container.
// Only that very version is then deleted.
func (a *Applier) AfterRun(ctx context.Context, c Change, live *unstructured.Unstructured) (Change, error) {
	if live == nil || live.GetUID() == c.Live.GetUID() && live.GetResourceVersion() == c.Live.GetResourceVersion() {
		c.idleVersion = c.Live.GetResourceVersion()
		return c, nil
	}
	c.idleVersion = live.GetResourceVersion()
	reason := c.Reason
	err := a.replan(ctx, &c, live)
	if c.Action == result.Replaced {
		c.Reason = reason
	}
	return c, err
}

// deleteOld deletes the object that is being replaced, and waits until its name is free.
func (a *Applier) deleteOld(ctx context.Context, c *Change) error {
	if c.IsPodOrJob() && kube.IsRunning(c.Live) && c.Live.GetResourceVersion() != c.idleVersion {
		return ErrStillRunning
	}
	// Waves and their waits may lie between the plan and now.
	if err := a.checkReplacement(ctx, c); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, prune.WaitLimit)
	defer cancel()
	finalizers, err := a.Pruner.DeleteToReplace(limited, cluster.Object{Kind: c.Kind, Object: c.Live}, a.Progress)
	if err == nil || limited.Err() != context.DeadlineExceeded {
		return err
	}
	cause := "the old object was deleted and has not gone"
	if ctx.Err() == nil {
		cause += " within " + duration.Format(prune.WaitLimit)
	}
	if len(finalizers) > 0 {
		cause += "; finalizers hold it: " + strings.Join(finalizers, ", ")
	}
	return result.Expired{Problem: c.Source.Problem(cause, "deploy again once it has gone")}
}
