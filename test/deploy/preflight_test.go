package deploy_test

import (
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestServerErrorsPointAtTheTemplatesLine(t *testing.T) {
	t.Parallel()
	container := func(fields string) string {
		return "spec: {template: {spec: {containers: [{name: main, " + fields + "}]}}}"
	}
	mistakes := []struct{ name, patch, line, want string }{
		{"field", container("imagePullPolcy: Never"), "imagePullPolcy", `unknown field "spec.template.spec.containers[0].imagePullPolcy"`},
		{"type", "spec: {minReadySeconds: soon}", "minReadySeconds", "spec.minReadySeconds: the server expects a whole number here, not a string"},
		{"item", container("args: [--port, 5432]"), "- 5432", "args[1]: the server expects a string here, not a number"},
		{"value", container("terminationMessagePolicy: Loud"), "Loud", `Unsupported value: "Loud"`},
	}
	for name, first := range map[string][]string{"create": nil, "update": {"--no-server-side"}, "server-side update": {"--server-side"}} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			good, bad := objects{}, configMaps("valid", 9)
			for _, mistake := range mistakes {
				good, bad = append(good, scaledToZero(mistake.name)), append(bad, scaledToZero(mistake.name).Merge(mistake.patch))
			}
			if first != nil {
				deploy(h, good, first...).Succeeds()
			}
			watched, p := h.WithProxy(nil)
			out := deploy(watched, bad)
			for _, mistake := range mistakes {
				refused(t, out, lineOf(t, h.YAML(bad...), mistake.line)+" Deployment/"+mistake.name, mistake.want)
			}
			out.Lacks("apiVersion\\\"", "Go struct", "valueUnstructured")
			expectWrites(t, p)
		})
	}
}

func TestImmutableFieldsAreRefusedByName(t *testing.T) {
	h := harness.New(t)
	immutableSecret := func(value string) *harness.Manifest {
		return harness.Secret("sealed", "key="+value).Merge("immutable: true")
	}
	suspended := func() *harness.Manifest { return harness.Job("later").Merge("spec: {suspend: true}") }
	deploy(h, objects{scaledToZero("web"), suspended(), statefulSetWithPVC("db", "Retain"), immutableSecret("correct-horse"), role("one"), roleBinding("one")}).Succeeds()
	changed := objects{
		scaledToZero("web").PodLabels("tier=front").Merge("spec: {selector: {matchLabels: {tier: front}}}"), suspended().Image(harness.OtherImage),
		statefulSetWithPVC("db", "Retain").Env("A=1").Merge("spec: {serviceName: renamed}"), immutableSecret("battery-staple"), role("two"), roleBinding("two"),
	}
	before := h.Snapshot("")
	out := deploy(h, changed).Lacks("correct-horse", "battery-staple")
	text := h.YAML(changed...)
	refused(t, out, "Deployment/web: spec.selector", "Secret/sealed: data", "RoleBinding/who: roleRef", "replace-force",
		lineOf(t, text, harness.OtherImage)+" Job/later: spec.template.spec.containers[0].image", lineOf(t, text, "serviceName")+" StatefulSet/db: spec.serviceName")
	before.Unchanged()

	for _, manifest := range changed {
		manifest.Annotations(replaceForce)
	}
	deploy(h, changed).Succeeds()
	before.Changed("replaced Deployment/web", "replaced Job/later", "replaced StatefulSet/db", "replaced Secret/sealed", "replaced RoleBinding/who",
		"created Role/two", "deleted Role/one")
}

func TestDryRunsAllComeBeforeTheFirstWrite(t *testing.T) {
	h := harness.New(t)
	watched, p := h.WithProxy(nil)
	deploy(watched, objects{placeholder(), scaledToZero("web"), serviceWithoutPods("web")}).Succeeds()
	dryRuns := p.Requests(proxy.Request.IsDryRun)
	if len(dryRuns) != 3 || dryRuns[2].Number > p.Requests(proxy.Request.IsStackWrite)[0].Number {
		t.Errorf("the requests are %v", p.Requests())
	}
}

func TestWithoutPreflightAFailedWaveStopsTheDeploy(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.ConfigMap("old")}).Succeeds()
	watched, p := h.WithProxy(nil)
	out := deploy(watched, objects{placeholder(), harness.ConfigMap("bad").Merge("dta: {a: b}"), scaledToZero("web")}, "--no-preflight")
	failed(t, out, `unknown field "dta"`)
	out.Did(result.Skipped, "ConfigMap/bad", "Deployment/web")
	p.ExpectNone(t, "dry runs", proxy.Request.IsDryRun)
	h.Absent("Deployment/web")
	h.Present("ConfigMap/old")
}

func TestDryRunIsDeferredOnlyForWhatTheDeployMakes(t *testing.T) {
	h := harness.New(t)
	// Unlike an administrator, this ServiceAccount has a RoleBinding checked against its Role.
	admin := h.WithRole("admin")
	task := harness.Task("migrate").Pod(func(spec *corev1.PodSpec) { spec.ServiceAccountName = "migrator" })
	refused(t, deploy(admin, objects{task, roleBinding("reader"), harness.ConfigMap("migrator"), harness.ConfigMap("reader")}),
		"Pod/migrate", `"migrator" not found`, "RoleBinding/who")
	h.Absent("ConfigMap/reader")
	deploy(admin, objects{task, roleBinding("reader"), harness.ServiceAccount("migrator"), role("reader")}).Succeeds()
	h.Expect("Pod/migrate", ".status.phase", "Succeeded")
	h.Present("RoleBinding/who")
}

func TestWebhookThatCannotDryRunOnlyWarns(t *testing.T) {
	h := harness.New(t)
	answering := func(message string) *harness.H {
		guarded, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
			if r.IsDryRun() {
				return proxy.Fail(apierrors.NewBadRequest(`admission webhook "audit.example.com" ` + message))
			}
			return nil
		})
		return guarded
	}
	refused(t, deploy(answering("denied the request: no team label"), objects{placeholder()}), "ConfigMap/placeholder", "no team label")
	h.Absent("ConfigMap/placeholder")

	unsupported := answering("does not support dry run")
	deploy(unsupported, objects{placeholder()}).Succeeds("could not be tried in advance")
	refused(t, deployAs(unsupported, theirs, objects{placeholder(), harness.ConfigMap("new")}), "it belongs to stack branch=a")
	h.Absent("ConfigMap/new")

	uid := h.Get("ConfigMap/placeholder").GetUID()
	deploy(unsupported, objects{harness.ConfigMap("placeholder", "key=new").Annotations(replaceForce)}).Succeeds().Did(result.Replaced, "ConfigMap/placeholder")
	if h.Get("ConfigMap/placeholder").GetUID() == uid {
		t.Error("replace-force updated the object in place")
	}
}

func TestRecreatedServiceMayKeepItsNodePort(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{serviceWithoutPods("web").Merge("spec: {type: NodePort}")}).Succeeds()
	port := h.Field("Service/web", ".spec.ports[0].nodePort")
	changed := serviceWithoutPods("web").Annotations(replaceForce).Merge("spec: {type: NodePort, ports: [{port: 80, name: renamed, nodePort: " + port + "}]}")
	deploy(h, objects{changed}).Succeeds().Did(result.Replaced, "Service/web")
	h.Expect("Service/web", ".spec.ports[0].nodePort", port)
}

func TestQuotaThatTheDeployRaisesIsNoObstacle(t *testing.T) {
	h := harness.New(t)
	quota := func(secrets string) *harness.Manifest {
		return harness.Object("v1", "ResourceQuota", "limits").Merge("spec: {hard: {secrets: '" + secrets + "'}}")
	}
	deploy(h, objects{quota("0")}).Succeeds()
	refused(t, deploy(h, objects{quota("0"), harness.Secret("api")}), "Secret/api", "exceeded quota")
	// The server's admission cache may still hold the old quota at the first try.
	var stale sync.Once
	lagging, _ := h.WithProxy(func(r proxy.Request) (action proxy.Action) {
		if r.IsWrite() && r.Resource == "secrets" {
			stale.Do(func() { action = proxy.Status(403) })
		}
		return action
	})
	deploy(lagging, objects{quota("1"), harness.Secret("api")}).Succeeds()
	h.Present("Secret/api")
}

func TestBadQuantityAndCustomSchemaErrorsAreTheTemplatesFault(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"--no-server-side", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			h := harness.New(t)
			crd := h.InstallCRD("Widget", `spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema:
  {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}}}]}`)
			deploy(h, objects{scaledToZero("web"), crd.Instance("field"), crd.Instance("type")}, mode).Succeeds()
			bad := objects{scaledToZero("web").Merge("spec: {template: {spec: {containers: [{name: main, resources: {limits: {memory: 1GB}}}]}}}"),
				crd.Instance("field").Merge("spec: {sise: 1}"), crd.Instance("type").Merge("spec: {size: large}")}
			out := deploy(h, bad, mode).Lacks("cluster is well", "valueUnstructured")
			text := h.YAML(bad...)
			refused(t, out, lineOf(t, text, "1GB")+" Deployment/web", lineOf(t, text, "sise")+" Widget/field", lineOf(t, text, "large")+" Widget/type")
		})
	}
}

// The dry run fails on the old quota, so only the write can find out that the change needs a replacement.
func TestRefusedReplacementIsNotMadeByARetry(t *testing.T) {
	h := harness.New(t)
	quota := func(services string) *harness.Manifest {
		return harness.Object("v1", "ResourceQuota", "limits").Merge("spec: {hard: {services.nodeports: '" + services + "'}}")
	}
	service := func() *harness.Manifest { return serviceWithoutPods("web").Annotations(shared, replaceForce) }
	deploy(h, objects{quota("0"), service()}).Succeeds()
	uid := h.Get("Service/web").GetUID()

	failed(t, deploy(h, objects{quota("1"), service().Merge("spec: {type: NodePort}")}), "but it is shared")
	check.Equal(t, "the Service's UID", h.Get("Service/web").GetUID(), uid)
}
