package isolation_test

import (
	"regexp"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func hook(name, events string, annotations ...string) *harness.Manifest {
	return harness.Task(name).Annotations(append(annotations, "helm.sh/hook="+events)...)
}

// writeChart makes the chart "shop", with one file of templates.
func writeChart(h *harness.H, templates string) {
	h.WriteText("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n")
	h.WriteText("chart/templates/all.yaml", templates)
}

func chartFlags(branch string, flags ...string) []string {
	return append([]string{"--chart", "chart", "-l", "branch=" + branch, "-o", "json"}, flags...)
}

func deployChart(h *harness.H, branch string, flags ...string) *harness.Output {
	return h.Run("deploy", chartFlags(branch, flags...)...)
}

// expectWrites expects a success that wrote exactly these pods and Deployments, in this order.
func expectWrites(t *testing.T, out *harness.Output, want ...string) {
	t.Helper()
	var got []string
	for _, match := range regexp.MustCompile(`(?m)^\s*(?:created|replaced|configured) +(?:Pod|Job|Deployment)/([\w-]+)`).FindAllStringSubmatch(out.Succeeds().Stderr, -1) {
		got = append(got, match[1])
	}
	if !slices.Equal(got, want) {
		t.Fatalf("wrote %q, want %q\n%s", got, want, out)
	}
}

func TestHooksRunWhenHelmWouldRunThem(t *testing.T) {
	h := harness.New(t)
	writeChart(h, h.YAML(
		hook("a-second", "pre-install", "helm.sh/hook-weight=10"), hook("z-first", "pre-install,pre-upgrade", "helm.sh/hook-weight=-5"),
		hook("installed", "post-install"), hook("backup", "pre-upgrade", "helm.sh/hook-weight=2"), hook("upgraded", "post-upgrade"),
		hook("goodbye", "pre-delete").Does("log leaving; exit 0"), hook("smoke", "test"), hook("undo", "pre-rollback"),
		idle("web").Env("VERSION=v{{ .Values.version }}"),
	))
	deploy := func(version string, flags ...string) *harness.Output {
		return deployChart(h, "a", append(flags, "--fill-labels", "--set", "version="+version)...)
	}
	first := deploy("1")
	expectWrites(t, first, "z-first", "a-second", "web", "installed")
	warns(t, first.Did(result.Skipped, "Pod/backup", "Pod/upgraded", "Pod/goodbye", "Pod/smoke", "Pod/undo"), `nothing like the hook "pre-rollback"`)
	expectWrites(t, deploy("2", "--run-tests"), "z-first", "backup", "web", "upgraded", "smoke")
	h.Absent("Pod/goodbye", "Pod/undo")

	h.Remove("chart/templates/all.yaml")
	destroy(h, "a").Succeeds("leaving")
	check.Equal(t, "what is left", slices.Concat(h.Names("Pod", ""), h.Names("Deployment", ""), h.Names("Secret", "")), nil)
}

func TestInstallHookRunsUntilTheStackHasSucceeded(t *testing.T) {
	h := harness.New(t)
	deploy := func(script string, flags ...string) *harness.Output {
		return isolated(h, "a", objects{hook("setup", "post-install").Does(script), hook("backup", "pre-upgrade"), harness.ConfigMap("settings")}, flags...)
	}
	deploy("exit 3").Fails("exit code 3")
	deploy("exit 4", "--no-verify-result").Fails("exit code 4")
	expectWrites(t, deploy("exit 0"), "a-setup")
	expectWrites(t, deploy("exit 0"), "a-backup")
	destroy(h, "a").Succeeds()
	expectWrites(t, deploy("exit 0"), "a-setup")
}

func TestFailedTestHookFailsOnlyADeployThatRunsTests(t *testing.T) {
	h := harness.New(t)
	writeChart(h, h.YAML(hook("smoke", "test").Does("log no answer; exit 4"), service("web")))
	deployChart(h, "a", "--isolate", "--run-tests").Fails("no answer", "exit code 4")
	expectAliases(t, h, harness.Typed[corev1.Pod](h, "Pod/a-smoke").Spec, "a", "web")
	expectWrites(t, deployChart(h, "a", "--isolate"))
	h.Run("status", "-l", "branch=a").Succeeds()
}

func TestHooksOfAnIsolatedStackReachItsServices(t *testing.T) {
	h := harness.New(t)
	writeChart(h, h.YAML(
		service("db"), harness.ConfigMap("settings", "DB=shop"), hook("migrate", "pre-install"),
		hook("drop", "pre-delete").ConfigEnv("settings").Does("hold; log dropping ${DB}; exit 0"),
	))
	for _, branch := range []string{"a", "b"} {
		deployChart(h, branch, "--isolate").Succeeds()
		expectAliases(t, h, harness.Typed[corev1.Pod](h, "Pod/"+branch+"-migrate").Spec, branch, "db")
	}
	h.Remove("chart/templates/all.yaml")
	other := h.Snapshot("branch=b")
	destroying := h.Start("destroy", "-l", "branch=a", "--yes")
	h.Await("Pod/a-drop", ".status.phase", "Running")
	expectAliases(t, h, harness.Typed[corev1.Pod](h, "Pod/a-drop").Spec, "a", "db")
	h.Release("a-drop")
	destroying.Wait().Succeeds("dropping shop")
	h.Absent("Service/a-db", "Pod/a-drop", "Pod/b-drop")
	other.Unchanged()
}

func TestInstallOnlySecretIsWrittenOnceAndKeptAsData(t *testing.T) {
	h := harness.New(t)
	writeChart(h, h.YAML(harness.Secret("key", "key=k{{ randAlphaNum 20 }}").Annotations("helm.sh/hook=pre-install"), harness.ConfigMap("settings")))
	warns(t, deployChart(h, "a", "--isolate"))
	key := h.Field("Secret/a-key", ".data.key")
	deployChart(h, "a", "--isolate").Succeeds().Did(result.Configured)
	destroy(h, "a").Succeeds().Did(result.Kept, "Secret/a-key")
	deployChart(h, "a", "--isolate").Succeeds()
	h.Expect("Secret/a-key", ".data.key", key)
	destroy(h, "a", "--delete-data").Succeeds()
	h.Absent("Secret/a-key")
}

func TestArgoHooksRunInTheirPhaseAndWave(t *testing.T) {
	h := harness.New(t)
	argo := func(name, event, wave string) *harness.Manifest {
		return harness.Task(name).Annotations("argocd.argoproj.io/hook="+event, "argocd.argoproj.io/sync-wave="+wave)
	}
	app := func() objects {
		return objects{
			argo("smoke", "PostSync", "0").Annotations("helm.sh/hook=pre-install"), argo("seed", "PreSync", "2"), argo("tables", "PreSync", "1"),
			argo("never", "Skip", "0"), argo("alarm", "SyncFail", "0"), idle("web"),
		}
	}
	first := plain(h, "a", app(), "--hooks")
	expectWrites(t, first, "tables", "seed", "web", "smoke")
	warns(t, first.Did(result.Skipped, "Pod/never", "Pod/alarm"), "Pod/alarm")
	expectWrites(t, plain(h, "a", app(), "--hooks"), "tables", "seed", "smoke")
}

func TestHookIsAnOrdinaryObjectWithoutTheFlag(t *testing.T) {
	h := harness.New(t)
	warns(t, plain(h, "a", objects{harness.Job("drop").Annotations("helm.sh/hook=pre-delete")}), "Job/drop", "pass --hooks")
	h.Present("Job/drop")
}

func TestPodsMayWaitForAPostInstallHook(t *testing.T) {
	h := harness.New(t)
	h.Write("app.yaml", harness.Deployment("web").Does("unready; hold; ready"), harness.Service("web"),
		harness.Job("check-").Annotations("argocd.argoproj.io/hook=PreSync"), harness.Job("migrate").Annotations("helm.sh/hook=post-install"))
	deploying := h.Start("deploy", "-f", "app.yaml", "-l", "branch=a", "--isolate")
	h.Await("Job/a-migrate", ".status.succeeded", "1")
	h.Eventually("the web pod to exist", func() bool { return len(h.Names("Pod", "app=web")) == 1 })
	h.Release(h.Names("Pod", "app=web")[0])
	deploying.Wait().Succeeds("Job/a-check-")
	for _, job := range h.Names("Job", "") {
		expectAliases(t, h, templateOf(h, "Job/"+job), "a", "web")
	}
}

func TestDestroyHookNeverUsesAnAddressThatItsServiceHasLost(t *testing.T) {
	h := harness.New(t)
	app := func(script string) objects {
		return objects{service("db"), hook("migrate", "pre-upgrade").Does(script), hook("drop", "pre-delete").Does("hold; exit 0")}
	}
	isolated(h, "a", app("exit 0")).Succeeds()
	ip := h.Field("Service/a-db", ".spec.clusterIP")
	h.Kubectl("delete", "service", "a-db").Succeeds()
	h.Create(harness.Service("taken").Merge("spec: {clusterIP: " + ip + "}"))
	destroy(h, "a").Fails("no longer has that Service", "--skip-tasks")
	h.Absent("Pod/a-drop")
	isolated(h, "a", app("exit 1")).Fails("exit code 1")

	destroying := h.Start("destroy", "-l", "branch=a", "--yes")
	h.Await("Pod/a-drop", ".status.phase", "Running")
	expectAliases(t, h, harness.Typed[corev1.Pod](h, "Pod/a-drop").Spec, "a", "db")
	h.Release("a-drop")
	destroying.Wait().Succeeds()
}
