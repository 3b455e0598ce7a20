package deploy_test

import (
	"strings"
	"testing"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

const podPath = ".spec.template.spec"

// inEveryMode runs a scenario in both apply modes, with and without preflight.
func inEveryMode(t *testing.T, scenario func(t *testing.T, h *harness.H, mode []string)) {
	t.Helper()
	t.Parallel()
	for _, mode := range [][]string{{"--no-server-side"}, {"--server-side"}, {"--no-server-side", "--no-preflight"}, {"--server-side", "--no-preflight"}} {
		t.Run(strings.Join(mode, " "), func(t *testing.T) { scenario(t, harness.New(t), mode) })
	}
}

func diffOfLastDeploy(h *harness.H, flags ...string) *harness.Output {
	return h.Run("diff", append([]string{"-f", "app.yaml", "-l", ours}, flags...)...)
}

func webWithPod(spec string) *harness.Manifest {
	return scaledToZero("web").Merge("spec: {template: {spec: {" + spec + "}}}")
}

func TestRemovedServiceAccountNameIsGone(t *testing.T) {
	inEveryMode(t, func(_ *testing.T, h *harness.H, mode []string) {
		deploy(h, objects{webWithPod("serviceAccountName: app")}, mode...).Succeeds()
		h.Write("app.yaml", scaledToZero("web").Labels(ours))
		diffOfLastDeploy(h, mode[0]).Succeeds("-      serviceAccount: app", "-      serviceAccountName: app")
		deploy(h, objects{scaledToZero("web")}, mode...).Succeeds().Did(result.Configured, "Deployment/web")
		h.Expect("Deployment/web", podPath+".serviceAccountName", "")
	})
}

func policyWith(rules string) *harness.Manifest {
	return harness.Object("networking.k8s.io/v1", "NetworkPolicy", "web").Merge("spec: {podSelector: {matchLabels: {branch: a}}, " + rules + "}")
}

func TestPolicyTypesFollowTheRules(t *testing.T) {
	inEveryMode(t, func(_ *testing.T, h *harness.H, mode []string) {
		for _, step := range [][2]string{{"ingress: [{}]", "Ingress"}, {"egress: [{}]", "Ingress Egress"}, {"ingress: [{}]", "Ingress"}} {
			deploy(h, objects{policyWith(step[0])}, mode...).Succeeds()
			h.Expect("NetworkPolicy/web", ".spec.policyTypes[*]", step[1])
		}
	})
}

func TestWhatKubectlLeftBehindStaysUntilThatPartChanges(t *testing.T) {
	h := harness.New(t)
	kubectlApply(h, objects{webWithPod("serviceAccountName: app").Labels(ours)})
	kubectlApply(h, objects{scaledToZero("web").Labels(ours)})
	deploy(h, objects{scaledToZero("web")}).Succeeds()
	watched, p := h.WithProxy(nil)
	deploy(watched, objects{scaledToZero("web")}).Succeeds()
	expectWrites(t, p)
	p.ExpectNone(t, "dry runs", proxy.Request.IsDryRun)

	deploy(h, objects{scaledToZero("web").Merge("spec: {minReadySeconds: 1}")}).Succeeds()
	h.Expect("Deployment/web", podPath+".serviceAccountName", "app")
	deploy(h, objects{scaledToZero("web").Env("A=1")}).Succeeds()
	h.Expect("Deployment/web", podPath+".serviceAccountName", "")
}

func TestHeadlessServiceCannotGetAClusterIPInPlace(t *testing.T) {
	inEveryMode(t, func(t *testing.T, h *harness.H, mode []string) {
		deploy(h, objects{serviceWithoutPods("db").Merge("spec: {clusterIP: None}")}, mode...).Succeeds()
		before := h.Snapshot("")
		refused(t, deploy(h, objects{placeholder(), serviceWithoutPods("db")}, mode...), "spec.clusterIP", "immutable", "replace-force")
		before.Unchanged()

		deploy(h, objects{serviceWithoutPods("db").Annotations(replaceForce)}, mode...).Succeeds().Did(result.Replaced, "Service/db")
		check.Equal(t, "headless", h.Field("Service/db", ".spec.clusterIP") == "None", false)
	})
}

func TestBlankVolumeNameIsNotSet(t *testing.T) {
	inEveryMode(t, func(t *testing.T, h *harness.H, mode []string) {
		class := h.StorageClass(storagev1.VolumeBindingImmediate, 1)
		for _, blank := range []string{`""`, `""`, "null", "null"} {
			h.WriteText("app.yaml", "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, labels: {branch: a}}, spec: {volumeName: "+blank+
				", storageClassName: "+class+", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}")
			h.Run("deploy", append([]string{"-f", "app.yaml", "-l", ours}, mode...)...).Succeeds()
			h.Await("PersistentVolumeClaim/data", ".status.phase", "Bound")
		}
		watched, p := h.WithProxy(nil)
		diffOfLastDeploy(watched, append(mode, "--exit-code")...).Succeeds()
		p.ExpectNone(t, "dry runs", proxy.Request.IsDryRun)
	})
}

func TestCommonChangeCostsOneDryRunAndOneWrite(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"--no-server-side", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			h := harness.New(t)
			stack := func(tag string) objects {
				return objects{scaledToZero("web").Image("busybox:" + tag).Env("V=" + tag), harness.Secret("api", "key=value-"+tag),
					serviceWithoutPods("web").Merge("spec: {ports: [{port: 80, targetPort: 808" + tag + "}]}")}
			}
			deploy(h, stack("1"), mode).Succeeds()
			watched, p := h.WithProxy(nil)
			deploy(watched, stack("2"), mode).Succeeds()
			check.Equal(t, "dry runs", len(p.Requests(proxy.Request.IsDryRun)), 3)
			check.Equal(t, "writes", len(writes(p)), 3)
		})
	}
}

func TestAssignedValuesAndOthersAdditionsSurviveAChange(t *testing.T) {
	inEveryMode(t, func(_ *testing.T, h *harness.H, mode []string) {
		service := func(target string) *harness.Manifest {
			return serviceWithoutPods("web").Merge("spec: {type: NodePort, ports: [{port: 80, targetPort: " + target + "}]}")
		}
		deploy(h, objects{webWithPod("serviceAccountName: app").Env("A=1").Merge("spec: {template: {metadata: {annotations: {a: b}}}}"), service("81")}, mode...).Succeeds()
		address, port := h.Field("Service/web", ".spec.clusterIP"), h.Field("Service/web", ".spec.ports[0].nodePort")
		h.Kubectl("patch", "deployment/web", "--field-manager=reloader", "-p",
			`{"spec":{"template":{"metadata":{"annotations":{"reloaded":"1"}},"spec":{"subdomain":"x","containers":[{"name":"main","env":[{"name":"HASH","value":"1"}]}]}}}}`).Succeeds()

		deploy(h, objects{scaledToZero("web"), service("82")}, append(mode, "--revert-edits")...).Succeeds()
		h.Expect("Service/web", ".spec.clusterIP", address)
		h.Expect("Service/web", ".spec.ports[0].nodePort", port)
		h.Expect("Deployment/web", containerPath+".env[*].name", "HASH")
		h.Expect("Deployment/web", podPath+".subdomain", "x")
		h.Expect("Deployment/web", ".spec.template.metadata.annotations.reloaded", "1")
		h.Expect("Deployment/web", ".spec.template.metadata.annotations.a", "")
	})
}
