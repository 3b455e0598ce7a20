package deploy_test

import (
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

// withServerSide runs a scenario with server-side apply, with and without preflight. In that mode the earlier template
// is known only from managedFields, and kdeploy's entry there loses any field that a person changes or removes.
func withServerSide(t *testing.T, scenario func(t *testing.T, h *harness.H, flags []string)) {
	t.Helper()
	t.Parallel()
	for _, preflight := range []string{"--no-preflight=false", "--no-preflight"} {
		t.Run(preflight, func(t *testing.T) { scenario(t, harness.New(t), []string{"--server-side", preflight}) })
	}
}

func webWithImage(image string) *harness.Manifest {
	return webWithPod("containers: [{name: main, image: '" + image + "', imagePullPolicy: null}]")
}

func TestDefaultsFollowAnEditThatTheTemplateTookOver(t *testing.T) {
	withServerSide(t, func(t *testing.T, h *harness.H, flags []string) {
		deploy(h, objects{webWithImage("busybox:latest"), policyWith("egress: [{}]"),
			serviceWithoutPods("web").Merge("spec: {ipFamilyPolicy: PreferDualStack}")}, flags...).Succeeds()
		h.Kubectl("set", "image", "deployment/web", "main=busybox:2").Succeeds()
		h.Kubectl("patch", "networkpolicy/web", "-p", `{"spec":{"egress":null}}`).Succeeds()
		h.Kubectl("patch", "service/web", "-p", `{"spec":{"ipFamilyPolicy":null}}`).Succeeds()
		h.Expect("Deployment/web", containerPath+".imagePullPolicy", "Always")
		h.Expect("NetworkPolicy/web", ".spec.policyTypes[*]", "Ingress Egress")
		h.Expect("Service/web", ".spec.ipFamilyPolicy", "PreferDualStack")

		stack := objects{webWithImage("busybox:2"), policyWith(""), serviceWithoutPods("web")}
		deploy(h, stack, append(flags, "--revert-edits")...).Succeeds().Did(result.Configured, "Deployment/web", "NetworkPolicy/web", "Service/web")
		h.Expect("Deployment/web", containerPath+".imagePullPolicy", "IfNotPresent")
		h.Expect("NetworkPolicy/web", ".spec.policyTypes[*]", "Ingress")
		h.Expect("Service/web", ".spec.ipFamilyPolicy", "SingleStack")

		watched, p := h.WithProxy(nil)
		deploy(watched, stack, append(flags, "--revert-edits")...).Succeeds().Did(result.Configured)
		expectWrites(t, p)
		p.ExpectNone(t, "dry runs", proxy.Request.IsDryRun)
	})
}

const unchecked = "it keeps defaults that a first deploy may not give it: "

func TestImmutableDefaultThatAFullQuotaLeavesUncheckedIsNamed(t *testing.T) {
	h := harness.New(t)
	job := func(spec string) objects {
		return objects{harness.Job("seed").Merge("spec: {suspend: true, " + spec + "}")}
	}
	deploy(h, job(""), "--no-verify-result").Succeeds()
	h.Create(harness.Object("v1", "ResourceQuota", "full").Merge("spec: {hard: {count/jobs.batch: '1'}}"))
	h.Eventually("the quota to hold", func() bool {
		return strings.Contains(h.Kubectl("create", "job", "more", "--image=busybox", "--dry-run=server").Stderr, "exceeded quota")
	})
	deploy(h, job("parallelism: 2"), "--no-verify-result").Succeeds("Job/seed: "+unchecked+"spec.completions;", "exceeded quota")
	h.Expect("Job/seed", ".spec.parallelism", "2")
	h.Expect("Job/seed", ".spec.completions", "1")
}

func TestDefaultsThatAFullQuotaLeavesUncheckedAreNamed(t *testing.T) {
	withServerSide(t, func(t *testing.T, h *harness.H, flags []string) {
		deploy(h, objects{webWithImage("busybox:latest"), serviceWithoutPods("web").Merge("spec: {ipFamilyPolicy: PreferDualStack}")}, flags...).Succeeds()
		h.Kubectl("set", "image", "deployment/web", "main=busybox:2").Succeeds()
		h.Kubectl("patch", "service/web", "-p", `{"spec":{"ipFamilyPolicy":null}}`).Succeeds()
		h.Create(harness.Object("v1", "ResourceQuota", "full").Merge("spec: {hard: {services: '1', count/deployments.apps: '1'}}"))
		h.Await("ResourceQuota/full", ".status.used.services", "1")
		h.Eventually("the quota to hold", func() bool {
			return strings.Contains(h.Kubectl("create", "deployment", "more", "--image=busybox", "--dry-run=server").Stderr, "exceeded quota")
		})

		stack := objects{webWithImage("busybox:2"), serviceWithoutPods("web")}
		out := deploy(h, stack, append(flags, "--revert-edits")...).Succeeds(
			"Deployment/web: "+unchecked+"spec.template.spec.containers[name=main].imagePullPolicy", "Service/web: "+unchecked+"spec.ipFamilyPolicy", "exceeded quota")
		check.Equal(t, "the warnings", strings.Count(out.Stderr, unchecked), 2)
		h.Expect("Deployment/web", containerPath+".imagePullPolicy", "Always")
		h.Expect("Service/web", ".spec.ipFamilyPolicy", "PreferDualStack")

		h.Kubectl("delete", "resourcequota/full").Succeeds()
		h.Eventually("the quota to go", func() bool {
			return h.Kubectl("create", "deployment", "more", "--image=busybox", "--dry-run=server").Stderr == ""
		})
		deploy(h, stack, append(flags, "--revert-edits")...).Succeeds().Lacks(unchecked)
		h.Expect("Deployment/web", containerPath+".imagePullPolicy", "IfNotPresent")
		h.Expect("Service/web", ".spec.ipFamilyPolicy", "SingleStack")
	})
}

func TestDefaultFollowsAChangeOfAnEditedField(t *testing.T) {
	withServerSide(t, func(_ *testing.T, h *harness.H, flags []string) {
		deploy(h, objects{webWithImage("busybox:latest")}, flags...).Succeeds()
		h.Kubectl("set", "image", "deployment/web", "main=busybox:1").Succeeds()
		h.Expect("Deployment/web", containerPath+".imagePullPolicy", "Always")
		deploy(h, objects{webWithImage("busybox:2")}, append(flags, "--force-conflicts")...).Succeeds()
		h.Expect("Deployment/web", containerPath+".imagePullPolicy", "IfNotPresent")
	})
}

func TestEditDoesNotHideThatAServiceIsHeadless(t *testing.T) {
	withServerSide(t, func(t *testing.T, h *harness.H, flags []string) {
		deploy(h, objects{serviceWithoutPods("db").Merge("spec: {clusterIP: None}")}, flags...).Succeeds()
		h.Kubectl("patch", "service/db", "-p", `{"spec":{"clusterIP":null}}`).Succeeds()
		before := h.Snapshot("")
		refused(t, deploy(h, objects{placeholder(), serviceWithoutPods("db")}, append(flags, "--revert-edits")...), "spec.clusterIP", "immutable")
		before.Unchanged()

		deploy(h, objects{serviceWithoutPods("db").Annotations(replaceForce)}, flags...).Succeeds()
		deploy(h, objects{serviceWithoutPods("db").Annotations(replaceForce).Merge("spec: {clusterIP: None}")}, flags...).Succeeds()
		h.Kubectl("patch", "service/db", "-p", `{"spec":{"clusterIP":null}}`).Succeeds()
		deploy(h, objects{serviceWithoutPods("db").Annotations(replaceForce)}, append(flags, "--revert-edits")...).Succeeds().Did(result.Replaced, "Service/db")
		check.Equal(t, "headless", h.Field("Service/db", ".spec.clusterIP") == "None", false)
	})
}

func TestDefaultThatAPersonIsCreditedWithBlocksNoChange(t *testing.T) {
	withServerSide(t, func(_ *testing.T, h *harness.H, flags []string) {
		job := func(spec string) objects {
			return objects{harness.Job("seed").Merge("spec: {suspend: true, " + spec + "}")}
		}
		flags = append(flags, "--no-verify-result")
		deploy(h, job("parallelism: 2, completions: 1"), flags...).Succeeds()
		h.Kubectl("patch", "job/seed", "-p", `{"spec":{"parallelism":null,"activeDeadlineSeconds":900}}`).Succeeds()
		uid := h.Field("Job/seed", ".metadata.uid")
		deploy(h, job(""), flags...).Succeeds(addedByHand, "activeDeadlineSeconds")
		h.Expect("Job/seed", ".metadata.uid", uid)
		h.Expect("Job/seed", ".spec.completions", "1")
		h.Expect("Job/seed", ".spec.activeDeadlineSeconds", "900")
	})
}

func TestAControllersChoiceIsNoStaleDefault(t *testing.T) {
	withServerSide(t, func(_ *testing.T, h *harness.H, flags []string) {
		stack := objects{webWithImage("busybox:1"), serviceWithoutPods("web")}
		deploy(h, stack, flags...).Succeeds()
		h.Kubectl("patch", "service/web", "--field-manager=operator", "-p", `{"spec":{"ipFamilyPolicy":"PreferDualStack"}}`).Succeeds()
		h.Kubectl("patch", "deployment/web", "--field-manager=operator", "-p",
			`{"spec":{"template":{"spec":{"containers":[{"name":"main","imagePullPolicy":"Always"}]}}}}`).Succeeds()
		deploy(h, stack, append(flags, "--revert-edits")...).Succeeds().Did(result.Configured)
		h.Expect("Service/web", ".spec.ipFamilyPolicy", "PreferDualStack")
		h.Expect("Deployment/web", containerPath+".imagePullPolicy", "Always")
	})
}

func TestOnlyAnEditThatWouldChangeIsAConflict(t *testing.T) {
	withServerSide(t, func(_ *testing.T, h *harness.H, flags []string) {
		service := func(spec string) objects { return objects{serviceWithoutPods("web").Merge("spec: {" + spec + "}")} }
		deploy(h, service("type: NodePort"), flags...).Succeeds()
		h.Kubectl("patch", "service/web", "-p", `{"spec":{"type":"ClusterIP"}}`).Succeeds()
		deploy(h, service("type: NodePort"), flags...).Fails("spec.type", "conflict")
		h.Expect("Service/web", ".spec.type", "ClusterIP")

		h.WriteText("app.yaml", "{apiVersion: v1, kind: Service, metadata: {name: web, labels: {branch: a}}, spec: {type: '', ports: [{port: 81}]}}")
		h.Run("deploy", append([]string{"-f", "app.yaml", "-l", ours}, flags...)...).Succeeds()
		h.Expect("Service/web", ".spec.ports[*].port", "81")

		deploy(h, objects{scaledToZero("web")}, flags...).Succeeds()
		h.Kubectl("scale", "deployment/web", "--replicas=1").Succeeds()
		deploy(h, objects{scaledToZero("web")}, flags...).Fails("spec.replicas", "conflict")
		h.Expect("Deployment/web", ".spec.replicas", "1")
	})
}

func TestRemovedRollingUpdateComesBack(t *testing.T) {
	withServerSide(t, func(_ *testing.T, h *harness.H, flags []string) {
		db := func(strategy string) objects {
			return objects{harness.StatefulSet("db").Replicas(0).Merge("spec: {updateStrategy: " + strategy + "}")}
		}
		for _, blank := range []string{"{}", "null"} {
			deploy(h, db("{rollingUpdate: {partition: 1}}"), flags...).Succeeds()
			h.Kubectl("patch", "statefulset/db", "-p", `{"spec":{"updateStrategy":{"rollingUpdate":null}}}`).Succeeds()
			deploy(h, db(blank), append(flags, "--revert-edits")...).Succeeds()
			h.Expect("StatefulSet/db", ".spec.updateStrategy.rollingUpdate.partition", "0")
		}
	})
}

func TestStaleDefaultGoesOnlyOnRequestAndWithProof(t *testing.T) {
	withServerSide(t, func(_ *testing.T, h *harness.H, flags []string) {
		web := func(image string) objects {
			return objects{webWithPod("containers: [{name: main, image: '" + image + "', imagePullPolicy: null, " +
				"env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]").Labels(ours)}
		}
		kubectlApply(h, web("busybox:latest"))
		kubectlApply(h, web("busybox:1"))
		deploy(h, web("busybox:1"), flags...).Succeeds()
		h.Kubectl("set", "env", "deployment/web", "DEBUG=1").Succeeds()
		deploy(h, web("busybox:1"), flags...).Succeeds().Did(result.Configured)
		h.Expect("Deployment/web", containerPath+".imagePullPolicy", "Always")

		asNew := func(r proxy.Request) bool { return r.IsDryRun() && r.Method == "POST" && r.Resource == "deployments" }
		unproven, _ := h.WithProxy(proxy.When(asNew, proxy.Status(403)))
		deploy(unproven, web("busybox:1"), append(flags, "--revert-edits")...).Succeeds()
		h.Expect("Deployment/web", containerPath+".imagePullPolicy", "Always")

		deploy(h, web("busybox:1"), append(flags, "--revert-edits")...).Succeeds()
		h.Expect("Deployment/web", containerPath+".imagePullPolicy", "IfNotPresent")
	})
}
