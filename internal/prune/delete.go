package prune

import (
	"cmp"
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// mostLooks bounds how often an object is judged again because it keeps changing.
const mostLooks = 10

// The tiers, in the order in which they are deleted.
const (
	customTier        = iota // first, while their operator, which may be among the workloads, can still finalize them
	WorkloadTier             // and all else that is in no other tier
	configurationTier        // what workloads use
	rightsTier               // and definitions: deleting may itself need them
	tierCount
)

// Tiers groups the decisions that send objects away.
func Tiers(decisions []Decision) [][]*Decision {
	var tiers [tierCount][]*Decision
	for i := range decisions {
		if decision := &decisions[i]; decision.Goes() {
			tier := tierOf(decision.Kind)
			tiers[tier] = append(tiers[tier], decision)
		}
	}
	return tiers[:]
}

// HoldBack keeps the tiers that follow one which has failed: a workload that could not be deleted
// still needs its configuration.
func HoldBack(later [][]*Decision) {
	for _, decision := range slices.Concat(later...) {
		decision.Keep = "what has to go before it has not gone"
	}
}

func tierOf(kind cluster.Kind) int {
	switch {
	case kind.Custom():
		return customTier
	case kind.Group == "rbac.authorization.k8s.io" || kind.GroupKind() == workload.Definition || kind.Kind == "ServiceAccount":
		return rightsTier
	}
	switch kind.Kind {
	case "ConfigMap", "Secret", "PersistentVolumeClaim", "PersistentVolume", "NetworkPolicy", "ResourceQuota", "LimitRange":
		return configurationTier
	}
	return WorkloadTier
}

// Delete carries decisions out side by side, and revises each one whose object stays after all.
// mayWrite is asked before every deletion.
func (s *Scope) Delete(ctx context.Context, decisions []*Decision, mayWrite func() error, progress result.Progress) error {
	return parallel.Each(s.Concurrency, decisions, func(_ int, decision *Decision) error {
		err := s.delete(ctx, decision, mayWrite)
		switch {
		case err != nil:
			decision.Keep, decision.quiet = "deleting it failed or was cut short", false
		case decision.Goes():
			progress.Acted(decision.Ref(), result.Pruned)
		}
		return err
	})
}

func (s *Scope) delete(ctx context.Context, decision *Decision, mayWrite func() error) (err error) {
	// A rollout may lie between the plan and now, so the rules are applied again.
	*decision, err = s.decide(ctx, decision.Object)
	for look := 1; err == nil && decision.Goes(); look++ {
		if err := mayWrite(); err != nil {
			return err
		}
		err = s.Cluster.Delete(ctx, decision.Kind, decision.Object.Object)
		if !apierrors.IsConflict(err) || look == mostLooks {
			return s.explain(ctx, decision.Ref(), err)
		}
		*decision, err = s.lookAgain(ctx, decision.Object)
	}
	if decision.quiet && decision.Keep == "" {
		decision.quiet = false // it has gone, or is going, without our help
	}
	return err
}

func (s *Scope) explain(ctx context.Context, object result.Ref, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	why := problem.From(s.Cluster.Explain(err))[0]
	remedy := cmp.Or(why.Remedy, "run the command again")
	if apierrors.IsForbidden(err) {
		remedy = "grant this account the right to delete it, or delete it by hand"
	}
	return problem.Problem{Object: object.String(), Cause: "cannot delete it: " + why.Cause, Remedy: remedy}
}

// AwaitGone waits until the objects no longer exist. When ctx's time is up it names each that
// remains, with the finalizers that hold it.
func (s *Scope) AwaitGone(ctx context.Context, objects []inventory.Object) error {
	byKind := map[cluster.Kind][]metav1.Object{}
	var kinds []cluster.Kind
	for _, object := range objects {
		if byKind[object.Kind] == nil {
			kinds = append(kinds, object.Kind)
		}
		byKind[object.Kind] = append(byKind[object.Kind], object.Object)
	}
	return parallel.Each(len(kinds), kinds, func(_ int, kind cluster.Kind) error {
		remaining, err := s.Cluster.AwaitGone(ctx, kind, metav1.ListOptions{}, byKind[kind])
		if ctx.Err() != context.DeadlineExceeded {
			return err
		}
		return parallel.Each(1, remaining, func(_ int, object metav1.Object) error { return stuck(kind, object) })
	})
}

func stuck(kind cluster.Kind, object metav1.Object) error {
	p := problem.Problem{Object: kind.Ref(object.GetName()).String(), Cause: "it has not gone yet", Remedy: "run the command again to go on waiting"}
	if finalizers := object.GetFinalizers(); len(finalizers) > 0 {
		p.Cause = "its deletion is blocked by the finalizer " + strings.Join(finalizers, ", ")
		p.Remedy = "see to the controller that should remove it, then run the command again"
	}
	return result.Expired{Problem: p}
}
