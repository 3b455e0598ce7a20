package plan

import (
	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
)

// BlocksLaterWaves reports whether later waves wait for the object. A custom resource blocks them only when an
// annotation asks for that, because its operator, or whatever else it needs, may be among the workloads.
func (s *Step) BlocksLaterWaves() bool {
	if !s.Kind.Custom() || annotation.HasConditions(s.CRDAnnotations) {
		return true
	}
	asked := annotation.InstanceRolloutConditions.Of(s.Source) != "" || annotation.Predeployed.Of(s.Source) == "true"
	return asked && !s.needsLaterWaves()
}

// needsLaterWaves reports whether a custom resource cannot be ready before the Services or workloads that it names.
func (s *Step) needsLaterWaves() bool {
	switch kind := s.Kind.GroupKind(); kind.String() {
	case "Route.route.openshift.io", "HTTPProxy.projectcontour.io", "ScaledObject.keda.sh":
		return true
	case "Rollout.argoproj.io":
		spec := kube.MapAt(s.Source.Object, "spec")
		canary := kube.MapAt(spec, "strategy", "canary")
		return spec["workloadRef"] != nil || kube.MapAt(spec, "strategy", "blueGreen") != nil ||
			canary["stableService"] != nil || canary["canaryService"] != nil || canary["trafficRouting"] != nil
	default:
		return kind.Group == "gateway.networking.k8s.io" && kind.Kind != "Gateway" && kind.Kind != "GatewayClass"
	}
}
