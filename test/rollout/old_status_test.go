package rollout_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestOldConditionsDoNotPassARetargetedHPA(t *testing.T) {
	h := harness.New(t)
	writeWithTarget := func(target string) {
		write(h, harness.Deployment("web").Replicas(0), harness.Deployment("other").Replicas(0), autoscaler("web", target))
	}
	writeWithTarget("web")
	deploy(h).Succeeds()
	writeWithTarget("other")
	deploy(h).Succeeds("time to check the new spec")
	writeWithTarget("wbe")
	expect(t, deploy(h).Fails(), "HorizontalPodAutoscaler/web", result.Failed, "FailedGetScale", "wbe")
	h.Expect("HorizontalPodAutoscaler/web", scalingReason, "ScalingDisabled")
}

func TestWorkloadLeftAtZeroReplicasCausesAWarning(t *testing.T) {
	h := harness.New(t)
	write(h, harness.StatefulSet("db").Does("unready; ready").Annotations("kdeploy/predeployed=true"),
		harness.Deployment("web").Does("unready; ready"), harness.Deployment("off").Replicas(0))
	deploy(h).Succeeds().Lacks("has no pods")
	h.Kubectl("scale", "statefulset/db", "deployment/web", "--replicas=0").Succeeds()
	deploy(h).Succeeds("warning: StatefulSet/db: has no pods", "scaled it to 0", "warning: Deployment/web: has no pods", "no spec.replicas").
		Lacks("warning: Deployment/off")
	h.Expect("StatefulSet/db", ".spec.replicas", "0")
}

func TestReplicaSetThatKeepsItsOldPodsCausesAWarning(t *testing.T) {
	h := harness.New(t)
	set := func() *harness.Manifest {
		return harness.Object("apps/v1", "ReplicaSet", "web").Merge(`spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
  spec: {terminationGracePeriodSeconds: 0, containers: [{name: main, image: busybox, imagePullPolicy: IfNotPresent, command: [sleep, "3600"]}]}}}`)
	}
	write(h, set())
	deploy(h).Succeeds().Lacks("does not replace")
	old := podUIDs(h, "web")
	write(h, set().Merge("spec: {template: {spec: {containers: [{name: main, image: "+harness.MissingImage+"}]}}}"))
	deploy(h).Succeeds("warning: ReplicaSet/web", "does not replace its pods")
	expectSame(t, "the pods", podUIDs(h, "web"), old...)
}
