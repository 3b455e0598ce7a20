// Package isolation_test shows that any application can be deployed as a copy for each branch, on a real API server.
package isolation_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const containerPath = ".spec.template.spec.containers[0]"

type objects []*harness.Manifest

// run writes the objects to app.yaml, and gives that to a command for a branch, with a JSON result.
func run(h *harness.H, verb, branch string, manifests objects, flags ...string) *harness.Output {
	h.Write("app.yaml", manifests...)
	return h.Run(verb, append([]string{"-f", "app.yaml", "-l", "branch=" + branch, "-o", "json"}, flags...)...)
}

func isolated(h *harness.H, branch string, manifests objects, flags ...string) *harness.Output {
	return run(h, "deploy", branch, manifests, append([]string{"--isolate"}, flags...)...)
}

// plain deploys the objects under their own names.
func plain(h *harness.H, branch string, manifests objects, flags ...string) *harness.Output {
	return run(h, "deploy", branch, manifests, append([]string{"--fill-labels"}, flags...)...)
}

func destroy(h *harness.H, branch string, flags ...string) *harness.Output {
	return h.Run("destroy", append([]string{"-l", "branch=" + branch, "--yes", "-o", "json"}, flags...)...)
}

// idle is a Deployment with no pods, which is ready at once.
func idle(name string) *harness.Manifest { return harness.Deployment(name).Replicas(0) }

// service need not select a pod.
func service(name string) *harness.Manifest {
	return harness.Service(name).Annotations("kdeploy/skip-endpoint-validation=true")
}

// ingress sends a host to Service/web. No controller gives it an address, so deploy it with --no-verify-result.
func ingress(name, host string) *harness.Manifest {
	return harness.Object("networking.k8s.io/v1", "Ingress", name).Merge(`spec: {rules: [{host: "` + host + `", http: {paths: [
		{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}`)
}

// refuses expects a deploy to fail with each of the texts among its errors, and to write nothing.
func refuses(t *testing.T, h *harness.H, deploy func() *harness.Output, texts ...string) {
	t.Helper()
	before := h.Snapshot("")
	out := deploy().Fails()
	if !out.Result().Refused {
		t.Fatalf("the deploy should have been refused\n%s", out)
	}
	expectTexts(t, out, "errors", out.Result().Errors.Error(), texts)
	before.Unchanged()
}

// warns expects a success with each of the texts among its warnings, or with no warning if there is no text.
func warns(t *testing.T, out *harness.Output, texts ...string) {
	t.Helper()
	// Other tests' CRDs come and go.
	warnings := slices.DeleteFunc(out.Succeeds().Result().Warnings, func(warning string) bool { return strings.Contains(warning, "cannot be listed") })
	if len(texts) == 0 {
		check.Equal(t, "warnings", warnings, nil)
	}
	expectTexts(t, out, "warnings", strings.Join(warnings, "\n"), texts)
}

func expectTexts(t *testing.T, out *harness.Output, what, got string, texts []string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Fatalf("the %s lack %q\n%s", what, text, out)
		}
	}
}

// expectAliases expects a pod to reach exactly these Services of its branch under their old names.
func expectAliases(t *testing.T, h *harness.H, spec corev1.PodSpec, branch string, services ...string) {
	t.Helper()
	var want []corev1.HostAlias
	for _, name := range slices.Sorted(slices.Values(services)) {
		host := name + "." + h.Namespace
		want = append(want, corev1.HostAlias{
			IP: h.Field("Service/"+branch+"-"+name, ".spec.clusterIP"), Hostnames: []string{name, host, host + ".svc", host + ".svc.cluster.local"},
		})
	}
	check.Equal(t, "hostAliases", spec.HostAliases, want)
}

// templateOf is the pod spec of a Deployment, StatefulSet or Job.
func templateOf(h *harness.H, ref string) corev1.PodSpec {
	return harness.Typed[struct {
		Spec struct {
			Template corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}](h, ref).Spec.Template.Spec
}

func uid(h *harness.H, ref string) string { return h.Field(ref, ".metadata.uid") }

// inBothApplyModes runs a scenario with the flags of each mode.
func inBothApplyModes(t *testing.T, scenario func(t *testing.T, h *harness.H, mode ...string)) {
	t.Parallel()
	t.Run("client-side", func(t *testing.T) { scenario(t, harness.New(t)) })
	t.Run("server-side", func(t *testing.T) { scenario(t, harness.New(t), "--server-side") })
}
