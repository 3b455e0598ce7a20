// Package lifecycle lists, inspects and removes stacks, with no templates needed.
package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/operation"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// Known is a stack that has a Lease, marked objects, or both.
type Known struct {
	Namespace string
	lease.Record
	holder     string
	objects    int
	deletable  bool // it has a Lease, or an object that is not shared
	unreadable error
}

// Pairs is the stack's selector.
func (k Known) Pairs() stack.Selector {
	pairs, _ := stack.ParseLabels(k.Selector)
	return pairs
}

func (k Known) summary() result.Stack {
	summary := result.Stack{
		Namespace: k.Namespace, Selector: k.Selector, Global: k.Global, Labels: k.Pairs().Labels(k.Labels), Objects: k.objects,
		Result: k.Result, Revision: k.Revision, Deployed: k.Time, Expires: k.Expires, Pinned: k.Pinned, Holder: k.holder,
	}
	if k.unreadable != nil {
		summary.Message = k.unreadable.Error()
	}
	return summary
}

// List puts in res the stacks whose labels match narrow: those of the client's namespace,
// or of every namespace if it has none.
func List(ctx context.Context, env operation.Env, narrow stack.Selector, res *result.Result) error {
	res.Stacks = []result.Stack{}
	catalog, err := env.Survey(ctx, res)
	if err != nil {
		return err
	}
	stacks, err := Find(ctx, env, catalog, narrow)
	for _, known := range stacks {
		res.Stacks = append(res.Stacks, known.summary())
		env.WarnIf(known.unreadable)
	}
	return err
}

type place struct {
	namespace string
	id        lease.ID
}

// Find returns the stacks whose labels match narrow, in order.
func Find(ctx context.Context, env operation.Env, catalog *cluster.Catalog, narrow stack.Selector) ([]Known, error) {
	leases, err := lease.List(ctx, env.Cluster)
	withoutLeases := apierrors.IsForbidden(err)
	switch {
	case withoutLeases && env.Cluster.Namespace != "":
		env.Progress.Warn("this account may not list Leases, so results, expiry and pins are unknown")
	case err != nil:
		return nil, fmt.Errorf("cannot list the stacks' Leases: %w", env.Cluster.Explain(err))
	}
	found := map[place]*Known{}
	kinds := inventory.Kinds(catalog, false)
	var nameless []*lease.Lease // their records do not say whose they are
	for _, each := range leases {
		if each.Name() != each.ObjectName() || each.Version == 0 {
			nameless = append(nameless, each)
			continue
		}
		found[place{each.Namespace(), each.ID}] = &Known{Namespace: each.Namespace(), Record: each.Record, holder: each.Holder(), deletable: true, unreadable: each.Unreadable}
	}
	if slices.ContainsFunc(leases, func(l *lease.Lease) bool { return l.Global }) {
		kinds = append(kinds, inventory.Kinds(catalog, true)...)
	}
	live, err := env.TakeInventory(ctx, catalog, inventory.Request{Metadata: kinds}, nil)
	if err != nil {
		return nil, err
	}
	countObjects(found, live)
	for _, each := range nameless {
		env.WarnIf(each.Unreadable)
		for at, known := range found {
			if at.namespace == each.Namespace() && at.id.Name() == each.ObjectName() {
				known.unreadable = each.Unreadable
			}
		}
	}

	var stacks []Known
	for _, known := range slices.SortedFunc(maps.Values(found), compareKnown) {
		// The shared objects that outlive a stack do not keep it alive.
		if (known.deletable || withoutLeases) && narrow.Matches(known.Pairs().Labels(known.Labels)) {
			stacks = append(stacks, *known)
		}
	}
	return stacks, nil
}

func countObjects(found map[place]*Known, live inventory.Inventory) {
	global := map[string]int{}
	unmarked := map[types.UID]bool{}
	for _, object := range live.Objects {
		mark, marked := stack.ProvenMark(object, object.Kind.Kind)
		switch at := (place{object.GetNamespace(), lease.ID{Selector: mark}}); {
		case !marked:
			unmarked[object.GetUID()] = true
		case !object.Kind.Namespaced:
			global[mark]++
		default:
			if found[at] == nil {
				found[at] = &Known{Namespace: at.namespace, Record: lease.Record{ID: at.id}}
			}
			found[at].objects++
			found[at].deletable = found[at].deletable || !stack.IsShared(object)
		}
	}
	for _, known := range found {
		if known.Global {
			known.objects = global[known.Selector]
		}
		for _, claim := range known.Claims {
			if unmarked[claim] {
				known.objects++
			}
		}
	}
}

func compareKnown(a, b *Known) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Selector, b.Selector), cmp.Compare(a.Name(), b.Name()))
}
