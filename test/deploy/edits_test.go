package deploy_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

const addedByHand = "added by hand"

func TestEditOfAnotherShapeIsPutBack(t *testing.T) {
	inEveryMode(t, func(_ *testing.T, h *harness.H, mode []string) {
		stack := objects{webWithPod(`containers: [{name: main, livenessProbe: {tcpSocket: {port: 80}},
      env: [{name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: mode}}}]}]`).Merge("spec: {strategy: {rollingUpdate: {maxSurge: 2}}}")}
		deploy(h, stack, mode...).Succeeds()
		h.Kubectl("set", "env", "deployment/web", "MODE=debug", "DEBUG=1").Succeeds()
		h.Kubectl("patch", "deployment/web", "-p", `{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null},"template":{"spec":{"containers":[
			{"name":"main","livenessProbe":{"tcpSocket":null,"exec":{"command":["true"]},"periodSeconds":7}}]}}}}`).Succeeds()

		deploy(h, stack, mode...).Succeeds(addedByHand, "env[name=DEBUG]", "periodSeconds").Lacks("env[name=MODE]", "livenessProbe.exec")
		h.Expect("Deployment/web", containerPath+`.env[?(@.name=="MODE")].valueFrom.configMapKeyRef.key`, "mode")
		h.Expect("Deployment/web", containerPath+".env[*].value", "1")
		h.Expect("Deployment/web", containerPath+".livenessProbe.tcpSocket.port", "80")
		h.Expect("Deployment/web", containerPath+".livenessProbe.periodSeconds", "7")
		h.Expect("Deployment/web", ".spec.strategy.type", "RollingUpdate")
	})
}

func TestErrorThatAnEditCausesIsNotBlamedOnTheTemplate(t *testing.T) {
	inEveryMode(t, func(t *testing.T, h *harness.H, mode []string) {
		deploy(h, objects{webWithPod("volumes: [{name: cache, emptyDir: {}}]")}, mode...).Succeeds()
		h.Kubectl("patch", "deployment/web", "-p", `{"spec":{"template":{"spec":{"containers":[{"name":"main","volumeMounts":[{"name":"cache","mountPath":"/c"}]}]}}}}`).Succeeds()
		out := deploy(h, objects{scaledToZero("web")}, mode...).Lacks("correct the template")
		failed(t, out, "the template is valid", "volumeMounts[mountPath=/c]", "--revert-edits")
		deploy(h, objects{scaledToZero("web")}, append(mode, "--revert-edits")...).Succeeds()
		h.Expect("Deployment/web", containerPath+".volumeMounts", "")
	})
}

func TestAdditionsByHandAreNamedAndReverted(t *testing.T) {
	inEveryMode(t, func(_ *testing.T, h *harness.H, mode []string) {
		stack := func(container string) objects {
			return objects{harness.Secret("api", "key=ours-1234"), harness.Object("apps/v1", "Deployment", "web").Merge(`spec: {replicas: 0, selector: {matchLabels: {branch: a}},
      template: {metadata: {labels: {branch: a}}, spec: {containers: [{name: ` + container + `, image: busybox}]}}}`)}
		}
		deploy(h, stack("old"), mode...).Succeeds()
		deploy(h, stack("new"), mode...).Succeeds()
		h.Kubectl("rollout", "undo", "deployment/web").Succeeds()
		h.Kubectl("label", "deployment/web", "team=x").Succeeds()
		h.Kubectl("patch", "secret/api", "-p", `{"stringData":{"extra":"hunter2-by-hand"}}`).Succeeds()
		h.Patch("Secret/api", "metadata: {labels: {synced: 'true'}}")

		paths := []string{"spec.template.spec.containers[name=old]", "metadata.labels.team", "data.extra", "--revert-edits"}
		diffOfLastDeploy(h, mode...).Succeeds(paths...)
		deploy(h, stack("new"), mode...).Succeeds(paths...).Lacks("hunter2", "aHVudGVy", "synced")
		h.Expect("Deployment/web", podPath+`.containers[?(@.name=="old")].image`, "busybox")

		diffOfLastDeploy(h, mode[0], "--revert-edits").Succeeds("-    team: x").Lacks(addedByHand)
		deploy(h, stack("new"), append(mode, "--revert-edits")...).Succeeds().Did(result.Configured, "Deployment/web", "Secret/api")
		h.Expect("Deployment/web", podPath+".containers[*].name", "new")
		h.Expect("Deployment/web", ".metadata.labels.team", "")
		h.Expect("Secret/api", ".data.extra", "")
		h.Expect("Secret/api", ".metadata.labels.synced", "true")
		deploy(h, stack("new"), mode...).Succeeds().Lacks(addedByHand).Did(result.Configured)
	})
}

func TestScalingRestartingAndLabellingAreNotEdits(t *testing.T) {
	h := harness.New(t)
	stack := objects{harness.Deployment("web").Merge("spec: {replicas: null}")}
	deploy(h, stack).Succeeds()
	h.Kubectl("scale", "deployment/web", "--replicas=0").Succeeds()
	h.Run("restart", "--deployments=web").Succeeds()
	h.Kubectl("patch", "deployment/web", "--field-manager=kubectl-rollout", "-p",
		`{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"2020-01-01T00:00:00Z"}}}}}`).Succeeds()
	h.Run("label", "-l", ours, "--labels", "team=x", "--template-labels", "tier=web").Succeeds()

	watched, p := h.WithProxy(nil)
	deploy(watched, stack, "--revert-edits").Succeeds()
	deploy(watched, stack).Succeeds().Lacks(addedByHand)
	expectWrites(t, p)
	p.ExpectNone(t, "dry runs", proxy.Request.IsDryRun)
}

func TestDefaultsOfKubectlCreateAreNotEdits(t *testing.T) {
	h := harness.New(t)
	stack := objects{scaledToZero("web"), serviceWithoutPods("web")}.labelled(ours)
	h.Write("created.yaml", stack...)
	h.Kubectl("create", "-f", "created.yaml").Succeeds()
	deploy(h, stack, "--adopt").Succeeds().Lacks(addedByHand)
	before := h.Snapshot("")
	deploy(h, stack, "--revert-edits").Succeeds().Did(result.Configured)
	before.Unchanged()
}

func TestRevertingAnEditDoesNotRunAJobAgain(t *testing.T) {
	h := harness.New(t)
	stack := objects{harness.Job("seed").Does("exit 0")}
	deploy(h, stack).Succeeds()
	uid := h.Field("Job/seed", ".metadata.uid")
	h.Kubectl("label", "job/seed", "seen=yes").Succeeds()
	deploy(h, stack, "--revert-edits").Succeeds()
	h.Expect("Job/seed", ".metadata.labels.seen", "")
	h.Expect("Job/seed", ".metadata.uid", uid)
}

func TestOnlyItsOwnerRevertsASharedObject(t *testing.T) {
	h := harness.New(t)
	stack := func() objects { return objects{harness.ConfigMap("common", "a=1").Annotations(shared)} }
	deployAs(h, theirs, stack()).Succeeds()
	h.Kubectl("patch", "configmap/common", "-p", `{"data":{"b":"2"}}`).Succeeds()
	deploy(h, stack(), "--revert-edits").Succeeds("data.b", "deploying stack "+theirs)
	h.Expect("ConfigMap/common", ".data.b", "2")
	deployAs(h, theirs, stack(), "--revert-edits").Succeeds()
	h.Expect("ConfigMap/common", ".data.b", "")
}

func TestBlankInTheTemplatePutsAnEditBack(t *testing.T) {
	h := harness.New(t)
	stack := objects{harness.Object("apps/v1", "Deployment", "web").Merge(`spec: {replicas: 0, selector: {matchLabels: {branch: a}},
      template: {metadata: {labels: {branch: a}}, spec: {containers: [{name: main, image: busybox, env: [{name: DEBUG, value: ""}]}]}}}`)}
	deploy(h, stack).Succeeds()
	h.Kubectl("set", "env", "deployment/web", "DEBUG=1").Succeeds()
	deploy(h, stack).Succeeds().Lacks(addedByHand).Did(result.Configured, "Deployment/web")
	h.Expect("Deployment/web", podPath+".containers[0].env[0].value", "")
	deploy(h, stack).Succeeds().Did(result.Configured)
}

func TestRevertingLeavesGuardsAndNeverReplaces(t *testing.T) {
	h := harness.New(t)
	stack := objects{harness.ConfigMap("settings", "a=b").Annotations(replaceForce)}
	deploy(h, stack).Succeeds()
	h.Kubectl("annotate", "configmap/settings", "kdeploy/lifecycle=data", "helm.sh/resource-policy=keep").Succeeds()
	before := h.Snapshot("")
	deploy(h, stack, "--revert-edits").Succeeds().Lacks(addedByHand)
	before.Unchanged()

	h.Kubectl("patch", "configmap/settings", "-p", `{"immutable":true}`).Succeeds()
	before = h.Snapshot("")
	deploy(h, stack, "--revert-edits").Fails("added by hand", "immutable")
	before.Unchanged()
}

func TestRevertingAnEditTakesTheDefaultsAroundItAlong(t *testing.T) {
	inEveryMode(t, func(_ *testing.T, h *harness.H, mode []string) {
		stack := objects{scaledToZero("web"), harness.StatefulSet("db").Replicas(0), harness.Object("autoscaling/v2", "HorizontalPodAutoscaler", "web").
			Merge("spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}")}
		mode = append(mode, "--no-verify-result")
		deploy(h, stack, mode...).Succeeds()
		h.Kubectl("patch", "hpa/web", "--field-manager=before-first-apply", "-p", `{"spec":{"behavior":{"scaleDown":{}}}}`).Succeeds()
		h.Kubectl("patch", "hpa/web", "-p", `{"spec":{"behavior":{"scaleUp":{"selectPolicy":"Min"}}}}`).Succeeds()
		h.Kubectl("patch", "statefulset/db", "-p", `{"spec":{"updateStrategy":{"rollingUpdate":{"partition":1}}}}`).Succeeds()

		deploy(h, stack, append(mode, "--revert-edits")...).Succeeds()
		h.Expect("HorizontalPodAutoscaler/web", ".spec.behavior", "")
		h.Expect("StatefulSet/db", ".spec.updateStrategy.rollingUpdate.partition", "0")
	})
}
