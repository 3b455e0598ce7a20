package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// verify judges what no wave has judged. Claims are judged again, now that their pods exist,
// and so are custom resources, whose controllers have had more time.
func (p *pipeline) verify(ctx context.Context, plan *plan) error {
	p.Progress.Phase(result.Verifying)
	steps := slices.DeleteFunc(slices.Clone(plan.steps), func(s *step) bool {
		return s.health.Status == result.Ready && s.Kind.GroupKind() != workload.Claim && !makesPods(s) && !s.Kind.Custom()
	})
	stirred, err := p.refresh(ctx, outdated(plan, steps))
	if err != nil {
		return err
	}
	if err := p.await(ctx, plan, steps, stirred); err != nil {
		return err
	}
	p.warnOfNoStatus(steps)
	objects := make([]inventory.Object, len(plan.steps))
	for i, s := range plan.steps {
		objects[i] = inventory.Object{Kind: s.Kind, Object: s.Live}
	}
	p.result.Addresses = p.Addresses(ctx, objects, true)
	return nil
}

// outdated picks the steps that were last seen too long ago to be judged by that. Pods and Jobs
// are not among them: one that has finished stays so, and any other is watched.
func outdated(plan *plan, steps []*step) []*step {
	waited := slices.ContainsFunc(plan.steps, heldUpTheDeploy)
	justWritten := map[*step]bool{}
	for _, s := range intoWaves(plan.steps)[theRest] {
		justWritten[s] = s.done
	}
	return slices.DeleteFunc(slices.Clone(steps), func(s *step) bool {
		return s.Runs() || justWritten[s] || (!waited && (!s.done || !s.Kind.Custom()))
	})
}

// heldUpTheDeploy reports whether a wave had to wait for the step, or for its earlier run.
func heldUpTheDeploy(s *step) bool {
	if s.Runs() && s.Action == result.Replaced {
		return true
	}
	// An unchanged claim or Service may need a look at other objects, but that is no wait.
	return s.health.Status == result.Ready && (s.done || makesPods(s) || s.Kind.Custom()) && !rollout.Settled(s.target())
}

// refresh reads the steps' objects again, and fails those that are no longer what was deployed.
// It returns those that looked ready and have changed since, which may be between two crashes.
func (p *pipeline) refresh(ctx context.Context, steps []*step) (stirred map[*step]bool, err error) {
	listed := p.listAgain(ctx, steps)
	fresh := make([]*unstructured.Unstructured, len(steps))
	if err := parallel.Each(p.Concurrency, steps, func(i int, s *step) (err error) {
		// A list that failed, or lacks the object, does not show that it is gone.
		if fresh[i] = listed[s.Kind][s.Name]; fresh[i] == nil {
			if fresh[i], err = p.Cluster.Find(ctx, s.Kind, s.Name); err != nil {
				return fmt.Errorf("reading %s again to verify it: %w", s.Ref(), err)
			}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	stirred = map[*step]bool{}
	for i, s := range steps {
		if health, lost := rollout.Lost(s.Live, fresh[i]); lost {
			s.health, err = health, errUnhealthy
			p.Progress.Judged(s.Ref(), health)
			continue
		}
		stirred[s] = fresh[i].GetResourceVersion() != s.Live.GetResourceVersion() && rollout.Settled(s.target())
		s.Live = fresh[i]
	}
	return stirred, err
}

// listAgain makes one list for each of the steps' kinds, and returns what it could read, by name.
func (p *pipeline) listAgain(ctx context.Context, steps []*step) map[cluster.Kind]map[string]*unstructured.Unstructured {
	listed := map[cluster.Kind]map[string]*unstructured.Unstructured{}
	unlabelled := map[cluster.Kind]bool{}
	for _, s := range steps {
		if listed[s.Kind] == nil {
			listed[s.Kind] = map[string]*unstructured.Unstructured{}
		}
		unlabelled[s.Kind] = unlabelled[s.Kind] || !p.Input.Selector.Matches(s.Live.GetLabels())
	}
	_ = parallel.Each(p.Concurrency, slices.Collect(maps.Keys(listed)), func(_ int, kind cluster.Kind) error {
		var options metav1.ListOptions
		if !unlabelled[kind] {
			options.LabelSelector = p.Input.Selector.String()
		}
		if list, err := p.Cluster.List(ctx, kind.Resource(), p.Cluster.NamespaceFor(kind), options); err == nil {
			for i := range list.Items {
				listed[kind][list.Items[i].GetName()] = &list.Items[i]
			}
		}
		return nil
	})
	return listed
}

// warnOfNoStatus speaks once for each kind, and only of what was written, as many kinds never have a status.
func (p *pipeline) warnOfNoStatus(steps []*step) {
	names := map[string][]string{}
	for _, s := range steps {
		if status, _ := s.Live.Object["status"].(map[string]any); s.done && s.Kind.Custom() && len(status) == 0 && !verdict.HasConditions(s.definition) {
			names[s.Kind.Kind] = append(names[s.Kind.Kind], s.Ref().String())
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(names)) {
		p.Progress.Warn(strings.Join(names[kind], ", ") + " could not be verified: no status has been reported; " +
			"if one is to come, annotate the definition with kdeploy/instance-rollout-conditions to wait for it")
	}
}

// makesPods reports whether the step is a long-running workload. A Service is judged by those it
// fronts, so they take part in the last watch even if they were ready before.
func makesPods(s *step) bool {
	return !s.Runs() && workload.TemplatePaths(s.Kind.GroupKind()) != nil
}

func (s *step) target() rollout.Target {
	return rollout.Target{Resource: s.Kind.Resource(), Object: s.Live, Definition: s.definition, StreamLogs: s.Task()}
}

func (p *pipeline) await(ctx context.Context, plan *plan, steps []*step, doubted map[*step]bool) error {
	rewritten := map[prune.Name]bool{}
	for _, s := range plan.steps {
		if kind := s.Kind.GroupKind(); s.done && s.Action.Changes() && (kind == workload.ConfigMap || kind == workload.Secret) {
			rewritten[prune.Name{Kind: kind, Name: s.Name}] = true
		}
	}
	targets := make([]rollout.Target, len(steps))
	for i, s := range steps {
		targets[i] = s.target()
		if s.health.Status != result.Ready { // one that passed in its wave starts with a clean slate
			targets[i].Submitted, targets[i].Doubted = s.submitted, plan.doubted || doubted[s]
			targets[i].Reconfigured = makesPods(s) && slices.ContainsFunc(prune.Needs(s.Live), func(need prune.Name) bool { return rewritten[need] })
		}
	}
	watcher := p.Watcher(p.Input.Selector)
	watcher.Leaving = leaving(plan)
	var err error
	for i, health := range watcher.Await(ctx, targets) {
		if steps[i].health = health; health.Status != result.Ready {
			err = errUnhealthy
		}
	}
	return err
}

// leaving lists what the prune will delete that may have live pods.
func leaving(plan *plan) (all []rollout.Leaver) {
	for _, decision := range plan.decisions {
		kind := decision.Kind.GroupKind()
		if decision.Goes() && !decision.Task && (workload.PodSpecPath(kind) != nil || decision.Kind.Custom()) {
			all = append(all, rollout.Leaver{Kind: kind, Name: decision.GetName(), UID: decision.GetUID()})
		}
	}
	return all
}
