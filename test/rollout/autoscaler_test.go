package rollout_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

const scalingReason = `.status.conditions[?(@.type=="ScalingActive")].reason`

func autoscaler(name, target string) *harness.Manifest {
	return harness.Object("autoscaling/v2", "HorizontalPodAutoscaler", name).
		Merge("spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: " + target + "}}")
}

func TestHPAPassesWithoutMetricsAndWhenRenamed(t *testing.T) {
	h := harness.New(t)
	web := harness.Deployment("web").Does(probed)
	write(h, web, autoscaler("old", "web"))
	deploy(h).Succeeds("warning: HorizontalPodAutoscaler/old", "no metrics server")

	write(h, web, autoscaler("new", "web"))
	expect(t, deploy(h, "--no-prune").Fails(), "HorizontalPodAutoscaler/new", result.Failed, "AmbiguousSelector")
	h.Expect("HorizontalPodAutoscaler/new", scalingReason, "AmbiguousSelector")
	deploy(h).Succeeds("has pruned the other autoscaler").Did(result.Pruned, "HorizontalPodAutoscaler/old")
	h.Absent("HorizontalPodAutoscaler/old")
}

func TestRequiredRolloutNoneAppliesToKindsWithoutPods(t *testing.T) {
	h := harness.New(t)
	const none = "kdeploy/required-rollout=none"
	widgets := h.InstallCRD("Widget", "{metadata: {annotations: {kdeploy/instance-rollout-conditions: 'true'}}}")
	write(h, autoscaler("web", "absent").Annotations(none), harness.Service("web").Annotations(none), harness.PVC("data", "").Annotations(none),
		widgets.Instance("w").Annotations(none), harness.ConfigMap("settings").Annotations(none))
	out := deploy(h).Succeeds("ConfigMap/settings: annotation kdeploy/required-rollout has no effect")
	for _, ref := range []string{"HorizontalPodAutoscaler/web", "Service/web", "PersistentVolumeClaim/data"} {
		expect(t, out, ref, result.Ready, "required-rollout is none")
	}
	h.Expect("PersistentVolumeClaim/data", ".status.phase", "Pending")
}
