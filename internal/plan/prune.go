package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/input"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// checkNoOtherStacks keeps a forgotten --selector from pruning every branch.
func checkNoOtherStacks(selector stack.Selector, live Live) error {
	if len(selector) > 0 {
		return nil
	}
	others := sets.New[string]()
	for _, object := range live.Objects {
		if mark, marked := stack.OwnMark(object, object.Kind.Kind); marked && mark != "" {
			others.Insert(mark)
		}
	}
	if len(others) == 0 {
		return nil
	}
	return problem.Problem{
		Cause: fmt.Sprintf("with no --selector the stack is all of namespace %s, which holds other stacks: %s",
			live.Namespace, strings.Join(sets.List(others), "; ")),
		Remedy: "pass --selector; or pass --adopt-all to take their objects over and prune those that are not in these templates",
	}
}

// newScope finds the live objects of the templates by name, since an object may be listed at another version than its template has.
func newScope(bundle input.Bundle, steps []Step, live Live, opts Options) prune.Scope {
	scope := prune.Scope{
		Selector: bundle.Selector, Global: bundle.Global, AdoptAll: opts.AdoptAll, DeleteData: opts.DeleteData,
		Recorded: live.Record.LastDeploy.Names(), Deployed: sets.New[types.UID](), UsedKinds: live.UsedKinds,
	}
	named := sets.New[kube.Name]()
	for _, s := range steps {
		named.Insert(s.ID())
	}
	for _, object := range live.Objects {
		if named.Has(object.ID()) {
			scope.Deployed.Insert(object.GetUID())
		}
	}
	return scope
}

func (p *Plan) planPrune(live Live) {
	if p.Decisions = p.Scope.Decide(live.Objects); len(p.Deletions()) > 0 {
		p.addReferences(&p.Scope)
		p.Decisions = p.Scope.Decide(live.Objects)
	}
}

// finishPrune settles the deletions, once the dry runs have shown which objects stay as they are.
func (p *Plan) finishPrune(ctx context.Context, pruner *prune.Pruner) (err error) {
	if len(p.Deletions()) > 0 {
		p.addReferences(&pruner.Scope)
		if p.Decisions, err = pruner.Check(ctx, p.Decisions); err != nil {
			return err
		}
	}
	pvcs, err := pruner.StatefulSetPVCs(ctx, p.Decisions, nil)
	p.Scope, p.PVCs = pruner.Scope, prune.UIDs(pvcs)
	p.Warnings = slices.Concat(p.Warnings, prune.PasswordWarnings(p.Decisions, len(pvcs) > 0))
	errs := []error{err}
	for _, argument := range p.PruneFirst {
		errs = append(errs, p.moveToFirst(argument))
	}
	return errors.Join(errs...)
}

// moveToFirst moves the object that one --prune-first names from Decisions to First.
func (p *Plan) moveToFirst(argument string) error {
	refuse := func(cause, remedy string) error {
		return problem.Problem{Cause: fmt.Sprintf("--prune-first %s: %s", argument, cause), Remedy: remedy}
	}
	kind, name, valid := p.Catalog.NamedObject(argument)
	if !valid {
		return refuse("that is not the kind and name of an object", "write KIND/NAME, such as Service/web")
	}
	id := kube.Name{Kind: kind.GroupKind(), Name: name}
	isNamed := func(d prune.Decision) bool { return d.ID() == id }
	switch found := slices.IndexFunc(p.Decisions, isNamed); {
	case slices.ContainsFunc(p.Steps, func(s Step) bool { return s.ID() == id }):
		return refuse("it is in the templates", "name the old object, which the templates no longer have")
	case slices.ContainsFunc(p.First, isNamed):
	case found < 0:
		p.warn(fmt.Sprintf("--prune-first %s: the stack has no such object", argument))
	case !p.Decisions[found].Goes():
		return refuse("it cannot be pruned: "+p.Decisions[found].Keep, "leave the flag out")
	default:
		p.First = append(p.First, p.Decisions[found])
		p.Decisions = slices.Delete(p.Decisions, found, found+1)
	}
	return nil
}

func (p *Plan) checkPruneSize() error {
	existing, wanted := 0, 0
	for _, s := range p.Steps {
		if s.IsTask() || s.IsPodOrJob() && s.HasGeneratedName() {
			continue
		}
		if wanted++; s.Live != nil {
			existing++
		}
	}
	return p.MaxPrune.Check(slices.Concat(p.First, p.Decisions), existing, wanted)
}
