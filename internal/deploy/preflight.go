package deploy

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/apply"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
)

// preflight sends a change as a dry run. With --no-preflight, only those dry runs are made that decide
// between updating an object and recreating it.
func (p *pipeline) preflight(ctx context.Context, plan *plan, s *step) error {
	if s.unserved || !p.Preflight && !s.Undecided() {
		return nil
	}
	return rehearse(ctx, plan, s)
}

// judgeDryRuns turns the steps' failures into refusals, once it is settled what the deploy will make and prune.
func (p *pipeline) judgeDryRuns(plan *plan, failures []error) error {
	for i, s := range plan.steps {
		status, fromServer := errors.AsType[*apierrors.StatusError](failures[i])
		switch {
		case fromServer && apply.RefusesDryRuns(status):
			p.Progress.Warn("some changes could not be tried in advance: " + status.Error())
			failures[i] = nil
		case fromServer && plan.willCure(s, status):
			failures[i], s.deferred = nil, true
		case fromServer && p.result.DryRun && apierrors.IsForbidden(status) && strings.Contains(status.Error(), ` resource "`):
			failures[i] = s.Source.Problem("the server refused its dry run: "+status.Error(),
				"a dry run needs the right to write; with a read-only account pass --no-preflight")
		}
		failures[i] = plan.applier.Explain(s.Change, failures[i])
	}
	return errors.Join(failures...)
}

func rehearse(ctx context.Context, plan *plan, s *step) error {
	err := plan.applier.Rehearse(ctx, s.Change)
	if _, fromServer := errors.AsType[*apierrors.StatusError](err); !fromServer || s.read || s.Live != nil {
		return err
	}
	// The dry run failed before it came to the name, which may be taken.
	if err := plan.applier.Refresh(ctx, s.Change); err != nil {
		return plan.applier.Explain(s.Change, err)
	}
	if s.Live == nil {
		return err
	}
	return plan.applier.Rehearse(ctx, s.Change)
}

// willCure reports whether a dry run failed only for something that this deploy does before that step.
func (l *plan) willCure(s *step, status *apierrors.StatusError) bool {
	message := status.Error()
	earlier := func(cures func(other *step) bool) bool {
		return slices.ContainsFunc(l.steps, func(other *step) bool { return other.Action.Changes() && waveOf(other) < waveOf(s) && cures(other) })
	}
	switch {
	case s.Action == result.Created && slices.ContainsFunc(l.first, func(d *prune.Decision) bool { return d.Kind.GroupKind() == s.Kind.GroupKind() }):
		return mayBeCollision(status)
	case s.definedBy != nil:
		return earlier(func(other *step) bool { return other.Source == s.definedBy })
	case strings.Contains(message, "exceeded quota"):
		return s.Action == result.Replaced || earlier(func(other *step) bool {
			return other.Kind.Kind == "ResourceQuota" && strings.Contains(message, "exceeded quota: "+other.Name+",")
		})
	case strings.Contains(message, "failed quota") || strings.Contains(message, "usage per "):
		return earlier(func(other *step) bool { return other.Kind.Kind == "LimitRange" || other.Kind.Kind == "ResourceQuota" })
	case !strings.Contains(message, "not found") && !strings.Contains(message, "does not exist"):
		return false
	}
	// For a binding, the server gives the missing role's name but not its kind.
	role, _, _ := unstructured.NestedStringMap(s.Source.Object, "roleRef")
	return earlier(func(other *step) bool {
		if other.Action != result.Created {
			return false
		}
		if role != nil {
			return other.Kind.Kind == role["kind"] && other.Name == role["name"]
		}
		return strings.Contains(message, strconv.Quote(other.Name)) && strings.Contains(strings.ToLower(message), strings.ToLower(other.Kind.Kind))
	})
}

// mayBeCollision tells a clash with another object from a fault of the object itself, or a missing right.
func mayBeCollision(status *apierrors.StatusError) bool {
	return slices.ContainsFunc([]string{"already ", "admission webhook", "AdmissionPolicy", "exceeded quota"}, func(sign string) bool {
		return strings.Contains(status.Error(), sign)
	})
}
