package prune

import (
	"context"
	"fmt"
	"slices"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/parallel"
)

// Pruner checks and makes deletions. It reads what its guards need only once, so a new Pruner sees the cluster afresh.
type Pruner struct {
	Scope
	client  *cluster.Client
	catalog *cluster.Catalog

	namespaceListing cached[namespaceListing]
	pvcOwners        cached[pvcOwners]
}

// New returns a Pruner with its own copy of scope.
func New(client *cluster.Client, catalog *cluster.Catalog, scope Scope) *Pruner {
	return &Pruner{Scope: scope.clone(), client: client, catalog: catalog}
}

// Check applies the guards to the decisions that delete, and returns the decisions as they then stand.
func (p *Pruner) Check(ctx context.Context, decisions []Decision) ([]Decision, error) {
	checked := slices.Clone(decisions)
	err := parallel.Each(p.client.Concurrency, decisions, func(i int, decision Decision) (err error) {
		checked[i], err = p.check(ctx, decision)
		return err
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(checked, func(d Decision) bool { return d.ignored }), nil
}

func (p *Pruner) check(ctx context.Context, d Decision) (_ Decision, err error) {
	if !d.Goes() {
		return d, nil
	}
	if d.Whole() == nil && rulesReadSpec(d.Kind.GroupKind()) {
		return p.reread(ctx, d.Object)
	}
	for _, guard := range guards {
		if d.Keep, err = guard.check(p, ctx, d.Object); d.Keep != "" {
			d.HoldsData = guard.data
			break
		}
	}
	return d, err
}

// reread decides from a fresh read of the whole object.
func (p *Pruner) reread(ctx context.Context, object cluster.Object) (Decision, error) {
	live, err := p.client.Find(ctx, object.Kind, object.GetName())
	switch {
	case err != nil:
		return Decision{Object: object, Keep: "it could not be read"}, fmt.Errorf("cannot read %s: %w", object.Ref(), p.client.Explain(err))
	case live == nil:
		return Decision{Object: object, ignored: true}, nil
	case live.GetUID() != object.GetUID():
		return Decision{Object: object, Keep: "someone has replaced it by a new object of that name"}, nil
	}
	return p.check(ctx, p.decide(cluster.Object{Kind: object.Kind, Object: live}))
}

// KeepReferencedByKept returns the decisions with namespaceListing kept that a kept workload of the stack needs.
func (p *Pruner) KeepReferencedByKept(ctx context.Context, decisions []Decision) ([]Decision, error) {
	if decisions = p.KeepReferenced(decisions); !DeletesReferable(decisions) {
		return decisions, nil
	}
	for _, kept := range decisions {
		if !kept.Ours || kept.Goes() || kube.PodSpecPath(kept.Kind.GroupKind()) == nil {
			continue
		}
		live, err := p.client.Find(ctx, kept.Kind, kept.GetName())
		if err != nil {
			return nil, fmt.Errorf("cannot read %s, which stays: %w", kept.Ref(), p.client.Explain(err))
		}
		if live != nil {
			p.AddReferences(kept.Ref(), live)
		}
	}
	return p.KeepReferenced(decisions), nil
}

// WhyNotReplace says why an object of the templates must not be deleted in order to create it again, or returns "".
func (p *Pruner) WhyNotReplace(ctx context.Context, object cluster.Object) (string, error) {
	decision, err := p.check(ctx, Decision{Object: object, Keep: p.keepIfProtected(object)})
	return decision.Keep, err
}
