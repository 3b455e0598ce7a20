package deploy

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/apply"
	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/diff"
	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// plan is everything that a deploy will do.
type plan struct {
	*prepared
	applier   *apply.Applier
	scope     *prune.Scope
	decisions []prune.Decision  // on live objects that are not in the templates
	first     []*prune.Decision // those among them that --prune-first names
	claims    []types.UID       // made by the StatefulSets that will be pruned
	doubted   bool              // the last deploy did not succeed, so what looks healthy may be between two crashes
}

// step is one object of the templates on its way through the pipeline.
type step struct {
	*apply.Change
	unserved   bool              // its kind exists only once this deploy has defined it
	definedBy  *manifest.Object  // its definition, if that is among the templates
	definition map[string]string // the annotations of its definition
	read       bool              // whether it exists is known for certain
	deferred   bool              // its dry run failed for something that the deploy cures first
	diff       string

	done      bool
	failed    bool
	submitted time.Time
	health    result.Health
}

// plan works out every write. It makes none.
func (p *pipeline) plan(ctx context.Context, ready *prepared, record lease.Record, found reading) (*plan, error) {
	if err := errors.Join(found.err, attachDefinitions(ready.steps, found.definitions)); err != nil {
		return nil, err
	}
	plan := &plan{prepared: ready, doubted: record.Result != "" && record.Result != string(result.Success)}
	plan.scope = prune.NewScope(prune.Scope{
		Cluster: p.Cluster, Catalog: ready.catalog, Selector: p.Input.Selector,
		Concurrency: p.Concurrency, AdoptAll: p.AdoptAll, DeleteData: p.DeleteData,
	})
	plan.applier = &apply.Applier{
		Policy:  apply.Policy{Adopt: p.Adopt || p.AdoptAll, ServerSide: p.ServerSide, ForceConflicts: p.ForceConflicts, AwaitJobs: p.Verify},
		Cluster: p.Cluster, Selector: p.Input.Selector, StackLabels: p.Input.Selector.Labels(p.Input.Labels),
		Redactor: p.Redactor, GuardDeletion: plan.scope.GuardDeletion, Autoscaled: found.autoscaled,
	}

	live := found.live
	if err := p.checkAlone(live); err != nil {
		return nil, err
	}
	plan.protectDeployed(live)
	if p.Prune {
		plan.scope.Anticipate(ctx, live.Objects)
	}
	failures, err := p.planChanges(ctx, plan, live)
	refusals := []error{err}
	if p.Prune {
		refusals = append(refusals, p.planPrune(ctx, plan, live))
	}
	refusals = append(refusals, p.judgeDryRuns(plan, failures))
	if err := errors.Join(refusals...); err != nil {
		return nil, err
	}
	if p.Prune {
		if err := p.checkPruneSize(plan); err != nil {
			return nil, err
		}
	}
	return plan, p.describeChanges(plan)
}

// planChanges sends each dry run as soon as its change is planned, to travel while the others are.
// Secrets are planned before any, since the answer to a dry run may quote their live values.
func (p *pipeline) planChanges(ctx context.Context, plan *plan, live inventory.Inventory) (dryRunFailures []error, err error) {
	type key struct {
		kind cluster.Kind
		name string
	}
	listed := make(map[key]*unstructured.Unstructured, len(plan.steps))
	for _, object := range live.Objects {
		listed[key{object.Kind, object.GetName()}] = object.Whole()
		if object.Kind == cluster.Secrets {
			p.Redactor.AddSecret(object.Whole()) // those that have left the templates too
		}
	}
	refusals, dryRunFailures := make([]error, len(plan.steps)), make([]error, len(plan.steps))
	planChange := func(s *step) error {
		return p.planChange(ctx, plan, s, listed[key{s.Kind, s.Name}], live.Failed[s.Kind] == nil)
	}
	_ = parallel.Each(p.Concurrency, plan.steps, func(i int, s *step) error {
		if s.Kind == cluster.Secrets {
			refusals[i] = planChange(s)
		}
		return nil
	})
	_ = parallel.Each(p.Concurrency, plan.steps, func(i int, s *step) error {
		if s.Kind != cluster.Secrets {
			refusals[i] = planChange(s)
		}
		if !s.failed {
			dryRunFailures[i] = p.preflight(ctx, plan, s)
		}
		return nil
	})
	return dryRunFailures, errors.Join(refusals...)
}

// planChange plans from what the list had. An object that it lacks may still exist, as someone else's.
// Its dry run will show that at no extra cost, and where there is none it is read by name.
func (p *pipeline) planChange(ctx context.Context, plan *plan, s *step, listed *unstructured.Unstructured, kindListed bool) (err error) {
	s.read = listed != nil || s.unserved || s.Generated()
	if !s.read && (!p.Preflight || stack.IsShared(s.Source) || !kindListed) {
		s.read = true
		err = plan.applier.Refresh(ctx, s.Change)
	} else {
		err = plan.applier.Plan(ctx, s.Change, listed)
	}
	s.failed = err != nil
	return plan.applier.Explain(s.Change, err)
}

func (p *pipeline) describeChanges(plan *plan) error {
	return parallel.Each(p.Concurrency, plan.steps, func(_ int, s *step) (err error) {
		if p.Diffs && s.Action.Changes() {
			before, after := s.States()
			s.diff, err = diff.Unified(s.Ref().String(), before, after, s.Source.Unstructured)
		}
		return err
	})
}

func (l *plan) writes() bool {
	return slices.ContainsFunc(l.steps, func(s *step) bool { return s.Action.Changes() }) || slices.ContainsFunc(l.decisions, prune.Decision.Goes)
}

// remainingKinds are the kinds, as Kind.group, in which the stack has objects once the plan is carried out.
func (l *plan) remainingKinds() []string {
	kinds := kindNames(l.steps)
	for _, decision := range l.decisions {
		if decision.Ours && !decision.Goes() {
			kinds = append(kinds, decision.Kind.GroupKind().String())
		}
	}
	return sortedSet(kinds)
}

// resources says what has become of each object so far.
func (l *plan) resources() []result.Resource {
	var resources []result.Resource
	for _, s := range l.steps {
		resource := result.Resource{Ref: s.Ref(), Action: s.Action, Health: s.health, Diff: s.diff}
		switch {
		case s.failed:
			resource.Action, resource.Message = result.Skipped, "applying it failed or was cut short"
		case !s.done && s.Action.Changes():
			resource.Action = result.Skipped
			if resource.Message == "" {
				resource.Message = "the deploy stopped before its turn"
			}
		case resource.Message == "":
			resource.Message = s.Reason
		}
		resources = append(resources, resource)
	}
	for _, decision := range l.decisions {
		resources = append(resources, decision.Resource())
	}
	for _, object := range l.filtered {
		resources = append(resources, result.FilteredOut(object.Ref()))
	}
	return resources
}
