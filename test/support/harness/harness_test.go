package harness

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/Shopify/ejson"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
)

func TestMain(m *testing.M) { Main(m) }

// failureRecorder takes the failure that a helper is expected to report.
type failureRecorder struct {
	testing.TB
	message string
}

func (f *failureRecorder) Failed() bool      { return f.message != "" }
func (f *failureRecorder) Fatal(args ...any) { f.Fatalf("%s", fmt.Sprint(args...)) }
func (f *failureRecorder) Fatalf(format string, args ...any) {
	f.message = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func expectFailure(t *testing.T, h *H, want string, use func(*H)) {
	t.Helper()
	recorder, failing, done := &failureRecorder{TB: t}, *h, make(chan struct{})
	failing.t = recorder
	go func() {
		defer close(done)
		use(&failing)
	}()
	<-done
	if !strings.Contains(recorder.message, want) {
		t.Errorf("the failure is %q, want one with %q", recorder.message, want)
	}
}

func shell(h *H, program string) *Output { return h.StartProgram("sh", "-c", program).Wait() }

func TestUnmetExpectationsFail(t *testing.T) {
	h := New(t)
	const report = `echo '{"resources":[{"kind":"Job","name":"a","action":"pruned"}]}'`
	shell(h, report).Succeeds("Job").Lacks("Pod").Matches(`^\{.*\}$`).Did(result.Pruned, "Job/a").Did(result.Created)
	for want, use := range map[string]func(*H){
		"--- stderr\nwhy":             func(h *H) { shell(h, "echo why >&2; exit 70").Fails() },
		`have printed "b"`:            func(h *H) { shell(h, "echo a").Succeeds("b") },
		"not have printed":            func(h *H) { shell(h, "echo a >&2").Lacks("a") },
		"a match for":                 func(h *H) { shell(h, "echo ab").Matches("^b") },
		"exactly":                     func(h *H) { shell(h, "echo ab").Prints("a") },
		`printed "never"`:             func(h *H) { h.StartProgram("true").WaitFor("never") },
		"one JSON result":             func(h *H) { shell(h, report+";"+report).Result() },
		"not [Job/a]":                 func(h *H) { shell(h, report).Did(result.Pruned) },
		"reported on Job/b":           func(h *H) { shell(h, report).Resource("Job/b") },
		"crashed\n$ sh -c e":          func(h *H) { shell(h, "echo 'WARNING: DATA RACE' >&2") },
		"crashed\n$ sh -c p":          func(h *H) { shell(h, `printf 'panic: x\n\ngoroutine 1 [running]:\n' >&2; exit 2`) },
		"should exist":                func(h *H) { h.Present("ConfigMap/none") },
		"should not exist":            func(h *H) { h.Absent("ServiceAccount/default") },
		`want "other"`:                func(h *H) { h.Expect("ServiceAccount/default", ".metadata.name", "other") },
		"no such verb":                func(h *H) { h.Write("a.yaml", Task("a").Does("dance")) },
		"Has was given nothing":       func(h *H) { shell(h, "true").Has() },
		"Lacks was given nothing":     func(h *H) { shell(h, "true").Lacks() },
		"Present was given nothing":   func(h *H) { h.Present() },
		"Absent was given nothing":    func(h *H) { h.Absent() },
		"an empty text":               func(h *H) { shell(h, "true").Succeeds("") },
		"absent.yaml":                 func(h *H) { h.Write("a.yaml", Fixture("absent.yaml")...) },
		`no entry for key "revision"`: func(h *H) { h.Write("a.yaml", Fixture("typical-deploy.yaml.tmpl")...) },
		"has no pod":                  func(h *H) { h.Write("a.yaml", Secret("a").Env("A=b")) },
	} {
		expectFailure(t, h, want, use)
	}
}

func TestProgramsGetOnlyTheTestsEnvironment(t *testing.T) {
	h := New(t)
	h.WriteText("deep/file", "from a file\n")
	shell(h.WithEnv("A=b").WithStdin("from stdin\n"), `cat - deep/file; echo "$A $HOME [$KDEPLOY_TEST_CONTEXT]"`).
		Prints("from stdin\nfrom a file\nb " + h.Home + " []\n")
}

func TestBackgroundProgram(t *testing.T) {
	h := New(t)
	const program = `trap 'echo stopping; exit 5' TERM; echo started; while :; do sleep 0.1; done`
	h.StartProgram("sh", "-c", program).WaitFor("started").Signal(syscall.SIGTERM).Wait().Exits(5).Has("stopping")
	h.StartProgram("sh", "-c", program).WaitFor("started").Kill().Exits(-1).Lacks("stopping")
}

func TestManifestsSuitKubectl(t *testing.T) {
	h := New(t)
	h.Write("app.yaml", ConfigMap("c", "a=1,2").Labels("branch=a,team=b"), Secret("s", "k=v"), Service("web"), PVC("data", ""),
		Deployment("web").Replicas(0).Env("A=b").Merge("spec: {template: {spec: {containers: [{name: main, workingDir: /tmp}]}}}"))
	h.Kubectl("apply", "-f", "app.yaml").Succeeds()
	h.Expect("ConfigMap/c", ".metadata.labels", `{"branch":"a","team":"b"}`)
	h.Expect("ConfigMap/c", ".data.a", "1,2")
	if c := Typed[appsv1.Deployment](h, "Deployment/web").Spec.Template.Spec.Containers[0]; c.WorkingDir != "/tmp" || c.Env[0].Value != "b" {
		t.Errorf("the merged container is %v", c)
	}
}

func TestSnapshotSeesEveryChangeButStatusUpdates(t *testing.T) {
	h := New(t)
	widget := h.InstallCRD("Widget")
	h.Create(ConfigMap("edited"), ConfigMap("renewed"), widget.Instance("w"), Service("relabelled"), Deployment("web").Does("unready; hold; ready"))
	before := h.Snapshot("")
	h.Eventually("the pod", func() bool { return len(h.Names("Pod", "app=web")) == 1 })
	h.Release(h.Names("Pod", "app=web")[0])
	h.Await("Deployment/web", ".status.availableReplicas", "1")
	before.Unchanged()

	h.Patch("ConfigMap/edited", "data: {a: b}")
	h.Patch("Service/relabelled", "metadata: {labels: {a: b}}")
	h.Delete("ConfigMap/renewed")
	h.Delete(widget.Ref("w"))
	h.Create(ConfigMap("renewed"), Secret("new"))
	before.Changed("changed ConfigMap/edited", "changed Service/relabelled", "replaced ConfigMap/renewed", "deleted Widget/w", "created Secret/new")
}

func TestRoleHoldsInTheNamespaceAlone(t *testing.T) {
	h := New(t)
	editor := h.WithRole("edit")
	editor.Kubectl("create", "configmap", "c").Succeeds()
	editor.Kubectl("get", "configmaps", "-n", h.InNewNamespace().Namespace).Fails("Forbidden")
}

func TestKeyDecryptsWhatItEncrypts(t *testing.T) {
	h := New(t)
	key := h.NewKey()
	document := key.Secrets(`{"api": {"data": {"token": "hunter2"}}}`)
	var plain strings.Builder
	check.NoError(t, ejson.Decrypt(strings.NewReader(document), &plain, key.Dir, ""))
	if strings.Contains(document, "hunter2") || !strings.Contains(plain.String(), "hunter2") {
		t.Errorf("%s decrypts to %s", document, &plain)
	}
}
