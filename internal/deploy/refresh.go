package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/plan"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
)

// outdated picks the steps that were last read too long ago to be judged by that. Pods and Jobs
// are not among them: one that has finished stays so, and any other is watched.
func (e *execution) outdated(steps []*Outcome) []*Outcome {
	waited := slices.ContainsFunc(e.outcomes.Steps, delayedTheDeploy)
	return where(steps, func(s *Outcome) bool {
		justWritten := s.Wave == plan.Main && s.applied
		return !s.IsPodOrJob() && !justWritten && (waited || s.applied && s.Kind.Custom())
	})
}

// delayedTheDeploy reports whether a wave had to wait for the step, or for its earlier run.
func delayedTheDeploy(s *Outcome) bool {
	if s.IsPodOrJob() && s.Action == result.Replaced {
		return true
	}
	// An unchanged PVC or Service may need a look at other objects, but that is no wait.
	return s.Health.Status == result.Ready && (s.applied || makesPods(s) || s.Kind.Custom()) && !rollout.Settled(s.target())
}

// refresh reads the steps' objects again, and fails those that are no longer what was deployed.
// It returns those that looked ready and have changed since, which may be between two crashes.
func (e *execution) refresh(ctx context.Context, steps []*Outcome) (changed map[*Outcome]bool, err error) {
	listed := e.listAgain(ctx, steps)
	fresh := make([]*unstructured.Unstructured, len(steps))
	if err := parallel.Each(e.Cluster.Concurrency, steps, func(i int, s *Outcome) (err error) {
		// A list that failed, or lacks the object, does not show that it is gone.
		if fresh[i] = listed[s.Kind][s.Name]; fresh[i] == nil {
			if fresh[i], err = e.Cluster.Find(ctx, s.Kind, s.Name); err != nil {
				return fmt.Errorf("reading %s again to verify it: %w", s.Ref(), err)
			}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	changed = map[*Outcome]bool{}
	for i, s := range steps {
		if health, lost := rollout.Lost(s.Live, fresh[i]); lost {
			s.Health, err = health, errUnhealthy
			e.Progress.Judged(s.Ref(), health)
			continue
		}
		changed[s] = fresh[i].GetResourceVersion() != s.Live.GetResourceVersion() && rollout.Settled(s.target())
		s.Live = fresh[i]
	}
	return changed, err
}

// listAgain makes one list for each of the steps' kinds, and returns what it could read, by name.
func (e *execution) listAgain(ctx context.Context, steps []*Outcome) map[cluster.Kind]map[string]*unstructured.Unstructured {
	listed := map[cluster.Kind]map[string]*unstructured.Unstructured{}
	unlabelled := map[cluster.Kind]bool{}
	for _, s := range steps {
		if listed[s.Kind] == nil {
			listed[s.Kind] = map[string]*unstructured.Unstructured{}
		}
		unlabelled[s.Kind] = unlabelled[s.Kind] || !e.plan.Scope.Selector.Matches(s.Live.GetLabels())
	}
	_ = parallel.Each(e.Cluster.Concurrency, slices.Collect(maps.Keys(listed)), func(_ int, kind cluster.Kind) error {
		var options metav1.ListOptions
		if !unlabelled[kind] {
			options.LabelSelector = e.plan.Scope.Selector.String()
		}
		if list, err := e.Cluster.List(ctx, kind.Resource(), e.Cluster.NamespaceFor(kind), options); err == nil {
			for i := range list.Items {
				listed[kind][list.Items[i].GetName()] = &list.Items[i]
			}
		}
		return nil
	})
	return listed
}
