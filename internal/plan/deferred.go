package plan

import (
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
)

// resolvedByEarlierWave reports whether a dry run failed only for a reason that this deploy removes before that step.
func (p *Plan) resolvedByEarlierWave(s Step, status *apierrors.StatusError) bool {
	message := status.Error()
	earlier := func(resolves func(other Step) bool) bool {
		return slices.ContainsFunc(p.Steps, func(other Step) bool { return other.Action.Changes() && other.Wave < s.Wave && resolves(other) })
	}
	switch {
	case s.Action == result.Created && slices.ContainsFunc(p.First, func(d prune.Decision) bool { return d.Kind.GroupKind() == s.Kind.GroupKind() }):
		return mayBeCollision(status)
	case strings.Contains(message, "admission webhook") && earlier(s.scales):
		return true
	case s.crdSource != nil:
		return earlier(func(other Step) bool { return other.Source == s.crdSource })
	case strings.Contains(message, "exceeded quota"):
		return s.Action == result.Replaced || earlier(func(other Step) bool {
			return other.Kind.Kind == "ResourceQuota" && strings.Contains(message, "exceeded quota: "+other.Name+",")
		})
	case strings.Contains(message, "failed quota") || strings.Contains(message, "usage per "):
		return earlier(func(other Step) bool { return other.Kind.Kind == "LimitRange" || other.Kind.Kind == "ResourceQuota" })
	case !strings.Contains(message, "not found") && !strings.Contains(message, "does not exist"):
		return false
	}
	// For a binding, the server gives the missing role's name but not its kind.
	isBinding := s.Kind.GroupKind() == kube.RoleBinding || s.Kind.GroupKind() == kube.ClusterRoleBinding
	return earlier(func(other Step) bool {
		if other.Action != result.Created {
			return false
		}
		if isBinding {
			return slices.Contains(kube.Requires(s.Source.Unstructured), other.ID())
		}
		return strings.Contains(message, strconv.Quote(other.Name)) && strings.Contains(strings.ToLower(message), strings.ToLower(other.Kind.Kind))
	})
}

// mayBeCollision tells a clash with another object from a fault of the object itself, or a missing permission.
func mayBeCollision(status *apierrors.StatusError) bool {
	return slices.ContainsFunc([]string{"already ", "admission webhook", "AdmissionPolicy", "exceeded quota"}, func(sign string) bool {
		return strings.Contains(status.Error(), sign)
	})
}
