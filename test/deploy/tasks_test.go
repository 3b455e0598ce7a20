package deploy_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func task(name, phase string, annotations ...string) *harness.Manifest {
	return harness.Job(name).Does("exit 0").Annotations(append(annotations, "kdeploy/task="+phase)...)
}

// events are the lines of progress about writes and verdicts, in order, as "created Job/a".
func events(out *harness.Output) (lines []string) {
	for _, match := range regexp.MustCompile(`(?m)^\s*(created|replaced|pruned|ready) +(\w+/[\w-]+)`).FindAllStringSubmatch(out.Stderr, -1) {
		lines = append(lines, match[1]+" "+match[2])
	}
	return lines
}

func expectInOrder(t *testing.T, out *harness.Output, want ...string) {
	t.Helper()
	got := events(out)
	for i := 1; i < len(want); i++ {
		if before, after := slices.Index(got, want[i-1]), slices.Index(got, want[i]); before < 0 || after < before {
			t.Fatalf("%q should come before %q in %q\n%s", want[i-1], want[i], got, out)
		}
	}
}

func TestTasksRunInTheirPhaseAndOrder(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.ConfigMap("old")}).Succeeds()
	out := deploy(h, objects{
		task("smoke", "after", "kdeploy/order=1"), task("warm", "after"), task("register", "during"), harness.Deployment("web").Does("unready; sleep 1s; ready"),
		task("seed", "before", "kdeploy/order=10"), task("migrate", "before", "kdeploy/order=-1"),
	}, "--no-verify-result").Succeeds()
	expectInOrder(t, out, "created Job/migrate", "ready Job/migrate", "created Job/seed", "ready Job/seed", "created Deployment/web", "created Job/register",
		"ready Deployment/web", "created Job/warm", "ready Job/warm", "created Job/smoke", "ready Job/smoke", "pruned ConfigMap/old")
	h.Expect("Job/smoke", ".status.succeeded", "1")
}

func TestFailedAfterTaskFailsTheDeployAndAnUnhealthyOneRunsNone(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.ConfigMap("old")}).Succeeds()
	smoke := func() *harness.Manifest {
		return harness.Task("smoke").Does("exit 3").Annotations("kdeploy/task=after")
	}
	deploy(h, objects{smoke(), harness.Deployment("web").Does("unready").Annotations("kdeploy/timeout-override=1s")}).TimesOut()
	h.Absent("Pod/smoke")
	kept(t, h, deploy(h, objects{smoke(), scaledToZero("web")}).Fails("exit code 3"), "ConfigMap/old", "only a successful deploy")
}

func TestOnceTaskRunsUntilItHasSucceededInTheStacksLife(t *testing.T) {
	h := harness.New(t)
	stack := func(script string) objects {
		return objects{
			harness.Secret("key").Annotations("kdeploy/lifecycle=data"), harness.Task("seed").Does(script).Annotations("kdeploy/once=true"),
			harness.Task("create").Does("exit 0").Annotations(createOnly, "kdeploy/order=-1"),
		}
	}
	deploy(h, stack("exit 1")).Fails()
	deploy(h, stack("exit 0")).Succeeds().Did(result.Replaced, "Pod/seed").Did(result.Skipped, "Pod/create")
	deploy(h, stack("exit 0")).Succeeds().Did(result.Skipped, "Pod/seed", "Pod/create").Did(result.Pruned)

	h.Run("destroy", "-l", ours, "--yes").Succeeds()
	deploy(h, stack("exit 0")).Succeeds().Did(result.Skipped, "Pod/seed", "Pod/create")
	h.Absent("Pod/seed")
	h.Run("destroy", "-l", ours, "--yes", "--delete-data").Succeeds()
	deploy(h, stack("exit 0")).Succeeds().Did(result.Created, "Secret/key", "Pod/seed", "Pod/create")
}

func TestDestroyRunsItsTaskWithNoTemplates(t *testing.T) {
	h := harness.New(t)
	stack := func(script string) objects {
		return objects{harness.ConfigMap("settings", "DB=login"), harness.Task("drop").Does(script).ConfigEnv("settings").Annotations("kdeploy/task=destroy")}
	}
	destroy := func(flags ...string) *harness.Output {
		h.Remove("app.yaml")
		defer h.WriteText("app.yaml", "")
		return h.Run("destroy", append([]string{"-l", ours, "--yes", "-o", "json"}, flags...)...)
	}
	deploy(h, stack("exit 2")).Succeeds().Did(result.Skipped, "Pod/drop")
	destroy("--dry-run").Succeeds().Did(result.Created, "Pod/drop")
	h.Absent("Pod/drop")
	destroy().Fails("so nothing was deleted", "--skip-tasks").Did(result.Pruned)
	h.Present("ConfigMap/settings")

	deploy(h, stack("log dropping ${DB}; exit 0")).Succeeds()
	destroy().Succeeds("dropping login").Did(result.Pruned, "ConfigMap/settings", "Pod/drop")
	check.Equal(t, "what is left", slices.Concat(h.Names("Secret", ""), h.Names("Lease", ""), h.Names("Pod", "")), nil)

	deploy(h, stack("exit 2")).Succeeds()
	destroy("--skip-tasks").Succeeds().Did(result.Pruned, "ConfigMap/settings")
	deploy(h, append(stack("exit 2"), harness.Task("migrate").Does("exit 1"))).Fails()
	destroy().Succeeds().Did(result.Pruned, "ConfigMap/settings", "Pod/migrate")
}

func TestBadTasksAreRefused(t *testing.T) {
	h := harness.New(t)
	refused(t, deploy(h, objects{
		task("a", "later"), task("b", "after", predeployed), task("c", "after", "kdeploy/order=first"), placeholder().Annotations("kdeploy/once=true"),
	}), `kdeploy/task is "later"`, "contradicts the predeployed", `kdeploy/order is "first"`, "only for a Pod or a Job")
	refused(t, deploy(h, objects{placeholder(), task("drop", "destroy").Merge("spec: {parallelism: -1}")}), "Job/drop", "spec.parallelism")
	limited := h.WithRules(harness.Allow("", "configmaps"), harness.Allow("batch", "jobs"), harness.Allow("coordination.k8s.io", "leases"))
	refused(t, deploy(limited, objects{placeholder(), task("drop", "destroy")}), "may not create Secrets")
	h.Absent("ConfigMap/placeholder")
}

func TestDeployWithNoPruneKeepsTheTasksForDestroy(t *testing.T) {
	h := harness.New(t)
	drop := func(name string) *harness.Manifest {
		return harness.Task(name).Does("log dropping " + name + "; exit 0").Annotations("kdeploy/task=destroy")
	}
	deploy(h, objects{placeholder(), drop("first")}).Succeeds()
	deploy(h, objects{placeholder()}, "--no-prune").Succeeds()
	deploy(h, objects{placeholder(), drop("second")}, "--no-prune").Succeeds()
	h.Run("destroy", "-l", ours, "--yes").Succeeds("dropping first", "dropping second")
	h.Absent("ConfigMap/placeholder")
}

func TestDestroyMasksWhatTheDeployOfItsTaskDid(t *testing.T) {
	h := harness.New(t)
	task := harness.Task("drop").Does("log connecting with " + password + "; exit 0").Annotations("kdeploy/task=destroy")
	deploy(h, objects{placeholder(), harness.Secret("db", "password="+password), task}).Succeeds()
	h.Kubectl("delete", "secret/db").Succeeds()
	h.Run("destroy", "-l", ours, "--yes").Succeeds("connecting with [redacted]").Lacks(password)
	h.Absent("ConfigMap/placeholder")
}
