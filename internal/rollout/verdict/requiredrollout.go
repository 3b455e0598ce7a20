package verdict

import (
	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
)

func requiredRollout(subject Subject) string { return annotation.RequiredRollout.Of(subject.Object) }

func notRequired() Verdict { return ready("not awaited: required-rollout is none") }

// optsOut applies `required-rollout: none` to the kinds that have no pods. The rules of workloads and Jobs apply
// it themselves, and a Pod must always complete.
func optsOut(subject Subject) bool {
	return requiredRollout(subject) == annotation.RequireNone && kube.PodSpecPath(kube.KindOf(subject.Object)) == nil
}
