package deploy_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

// expectServerSide expects kdeploy's Apply entry, and no trace of a client-side apply.
func expectServerSide(t *testing.T, h *harness.H, ref string) {
	t.Helper()
	h.Expect(ref, lastAppliedPath, "")
	h.Expect(ref, `.metadata.managedFields[?(@.manager=="kdeploy")].operation`, "Apply")
	h.Expect(ref, `.metadata.managedFields[?(@.manager=="kubectl-client-side-apply")].operation`, "")
}

func settingsAndWeb(pairs ...string) objects {
	return objects{harness.ConfigMap("settings", pairs...), scaledToZero("web").Env(pairs...).Merge("spec: {strategy: null}"), serviceWithoutPods("web")}.labelled(ours)
}

func TestServerSideCreatesRemovesAndStaysSo(t *testing.T) {
	h := harness.New(t)
	watched, p := h.WithProxy(nil)
	deploy(h, settingsAndWeb("A=1", "B=2", "C=3"), "--server-side").Succeeds().Did(result.Created, "ConfigMap/settings", "Deployment/web", "Service/web")
	h.Patch("ConfigMap/settings", "data: {FOREIGN: x}")

	deploy(watched, settingsAndWeb("A=1", "B=2", "C=3"), "--server-side").Succeeds()
	expectWrites(t, p)
	p.ExpectNone(t, "dry runs", proxy.Request.IsDryRun)

	deploy(h, settingsAndWeb("A=1", "B=2"), "--server-side").Succeeds()
	h.Expect("Deployment/web", containerPath+".env[*].name", "A B")
	deploy(h, settingsAndWeb("A=1")).Succeeds()
	h.Expect("ConfigMap/settings", ".data", `{"A":"1","FOREIGN":"x"}`)
	h.Expect("Deployment/web", containerPath+".env[*].name", "A")
	expectServerSide(t, h, "ConfigMap/settings")
	expectServerSide(t, h, "Deployment/web")
}

func TestServerSideTakesOverEarlierApplies(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]func(*harness.H, objects) *harness.Output{
		"kdeploy":             func(h *harness.H, o objects) *harness.Output { return deploy(h, o) },
		"kubectl":             func(h *harness.H, o objects) *harness.Output { return kubectlApply(h, o) },
		"kubectl server-side": func(h *harness.H, o objects) *harness.Output { return kubectlApply(h, o, "--server-side") },
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			first(h, settingsAndWeb("A=1", "B=2", "C=3")).Succeeds()
			h.Patch("ConfigMap/settings", "data: {FOREIGN: x}")
			deploy(h, settingsAndWeb("A=1", "B=2"), "--server-side").Succeeds()
			h.Expect("ConfigMap/settings", ".data", `{"A":"1","B":"2","FOREIGN":"x"}`)
			expectServerSide(t, h, "Deployment/web")

			deploy(h, settingsAndWeb("A=4"), "--server-side").Succeeds()
			h.Expect("ConfigMap/settings", ".data", `{"A":"4","FOREIGN":"x"}`)
			h.Expect("Deployment/web", containerPath+".env[*].value", "4")
		})
	}
}

func TestClientSideRemovesWhatKubectlAppliedOnTheServer(t *testing.T) {
	h := harness.New(t)
	kubectlApply(h, settingsAndWeb("A=1", "B=2"), "--server-side")
	deploy(h, settingsAndWeb("A=1")).Succeeds()
	h.Expect("ConfigMap/settings", ".data", `{"A":"1"}`)
	h.Expect("Deployment/web", containerPath+".env[*].name", "A")
}

func TestServerSideConflictNeedsForce(t *testing.T) {
	h := harness.New(t)
	stack := objects{harness.ConfigMap("settings", "key=ours")}
	deploy(h, stack, "--server-side").Succeeds()
	h.Patch("ConfigMap/settings", "data: {key: edited}")
	refused(t, deploy(h, stack, "--server-side"), lineOf(t, h.YAML(stack...), "key: ours"), "data.key", `conflict with "harness"`, "--force-conflicts")
	h.Expect("ConfigMap/settings", ".data.key", "edited")

	deploy(h, stack, "--server-side", "--force-conflicts").Succeeds()
	h.Expect("ConfigMap/settings", ".data.key", "ours")
	h.Patch("ConfigMap/settings", "data: {key: edited}")
	deploy(h, stack).Succeeds()
	h.Expect("ConfigMap/settings", ".data.key", "ours")
}

func TestServerSideAdoptionNeedsNoForce(t *testing.T) {
	h := harness.New(t)
	deployAs(h, theirs, objects{placeholder()}, "--server-side").Succeeds()
	deploy(h, objects{placeholder()}, "--server-side", "--adopt").Succeeds()
	h.Expect("ConfigMap/placeholder", stackAnnotationPath, ours)
}

func TestServerSideRefusesARepeatedKeyBeforeWriting(t *testing.T) {
	h := harness.New(t)
	refused(t, deploy(h, objects{placeholder(), scaledToZero("web").Env("MODE=old", "MODE=new")}, "--server-side"), "MODE", "server-side")
	h.Absent("ConfigMap/placeholder", "Deployment/web")
}

func TestServerSideWritesATaskOnce(t *testing.T) {
	h := harness.New(t)
	watched, p := h.WithProxy(nil)
	deploy(watched, objects{harness.Task("migrate")}, "--server-side").Succeeds()
	expectWrites(t, p, "POST pods/migrate")
}

func TestOversizedObjectsGrowShrinkAndArePruned(t *testing.T) {
	h := harness.New(t)
	large := "blob=" + strings.Repeat("x", 600<<10)
	deploy(h, objects{harness.ConfigMap("born", large, "old=1"), harness.ConfigMap("grown", "old=1")}).Succeeds()
	expectServerSide(t, h, "ConfigMap/born")

	both := objects{harness.ConfigMap("born", large+"y"), harness.ConfigMap("grown", large)}
	deploy(h, both).Succeeds().Did(result.Configured, "ConfigMap/born", "ConfigMap/grown")
	for name, size := range map[string]int{"born": 600<<10 + 1, "grown": 600 << 10} {
		if data := harness.Typed[corev1.ConfigMap](h, "ConfigMap/"+name).Data; len(data) != 1 || len(data["blob"]) != size {
			t.Errorf("%s has %d keys and a blob of %d bytes", name, len(data), len(data["blob"]))
		}
	}
	deploy(h, both).Succeeds().Did(result.Configured)

	deploy(h, objects{harness.ConfigMap("grown", "small=1")}).Succeeds().Did(result.Pruned, "ConfigMap/born")
	h.Expect("ConfigMap/grown", ".data", `{"small":"1"}`)
	expectServerSide(t, h, "ConfigMap/grown")
	h.Absent("ConfigMap/born")
}

func TestKubectlTakesATurnOnAServerSideObject(t *testing.T) {
	h := harness.New(t)
	deploy(h, settingsAndWeb("A=1"), "--server-side").Succeeds()
	kubectlApply(h, settingsAndWeb("A=2", "B=2"))
	deploy(h, settingsAndWeb("A=3"), "--server-side").Succeeds()
	h.Expect("ConfigMap/settings", ".data", `{"A":"3"}`)
	h.Expect("Deployment/web", containerPath+".env[*].value", "3")
	expectServerSide(t, h, "Deployment/web")
}
