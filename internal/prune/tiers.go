package prune

import (
	"context"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
)

// tier is a group of kinds that are deleted side by side, after the tiers before it.
type tier int

const (
	customTier        tier = iota // first, while their operator, which may be among the workloads, can still finalize them
	workloadTier                  // and all else that is in no other tier
	configurationTier             // what workloads use
	permissionsTier               // RBAC, ServiceAccounts and CRDs go last, since earlier deletions may need them
	tierCount
)

func tierOf(kind cluster.Kind) tier {
	switch {
	case kind.Custom():
		return customTier
	case kind.Group == "rbac.authorization.k8s.io" || kind.GroupKind() == kube.CRD || kind.Kind == "ServiceAccount":
		return permissionsTier
	}
	switch kind.Kind {
	case "ConfigMap", "Secret", "PersistentVolumeClaim", "PersistentVolume", "NetworkPolicy", "ResourceQuota", "LimitRange":
		return configurationTier
	}
	return workloadTier
}

// inTiers calls deleteTier for each tier in turn, once the rules have been applied to it again. It may change the decisions
// of later tiers. After a failure those are kept: a workload that could not be deleted still needs its configuration.
func (p *Pruner) inTiers(ctx context.Context, decisions *[]Decision, deleteTier func(tier, *Scope, []*Decision) error) (err error) {
	for current := range tierCount {
		scope, reason := &p.Scope, "what has to go before it has not gone"
		if err == nil && len(inTier(*decisions, current)) > 0 {
			scope, err = p.settle(ctx, *decisions)
			reason = "the command stopped before its turn"
		}
		going := inTier(*decisions, current)
		if err == nil {
			err = deleteTier(current, scope, going)
			continue
		}
		for _, decision := range going {
			decision.Keep = reason
		}
	}
	return err
}

func inTier(decisions []Decision, wanted tier) (going []*Decision) {
	for i := range decisions {
		if decision := &decisions[i]; decision.Goes() && tierOf(decision.Kind) == wanted {
			going = append(going, decision)
		}
	}
	return going
}
