package rollout_test

import (
	"net/http"
	"os"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

const predeployed = "kdeploy/predeployed=true"

// eachTaskKind runs a scenario with a Pod and with a predeployed Job.
func eachTaskKind(t *testing.T, scenario func(t *testing.T, h *harness.H, kind string, task func(name string) *harness.Manifest)) {
	t.Parallel()
	for kind, task := range map[string]func(string) *harness.Manifest{
		"Pod": func(name string) *harness.Manifest { return harness.Task(name).PodLabels("role=task") },
		"Job": func(name string) *harness.Manifest {
			return harness.Job(name).PodLabels("role=task").Annotations(predeployed)
		},
	} {
		t.Run(kind, func(t *testing.T) { scenario(t, harness.New(t), kind, task) })
	}
}

func TestDatabaseThenMigrationThenApp(t *testing.T) {
	eachTaskKind(t, func(t *testing.T, h *harness.H, kind string, task func(string) *harness.Manifest) {
		stack := func(migration *harness.Manifest) {
			write(h, harness.Deployment("web"), migration.ConfigEnv("settings"), harness.ConfigMap("settings", "DB=db"),
				harness.Service("db"), harness.StatefulSet("db").Does(readyOnRelease).Annotations(predeployed))
		}
		migrate := kind + "/migrate"
		stack(task("migrate").Does("log migrating ${DB}; hold; exit 0"))
		running := startDeploy(h)
		h.Await("Pod/db-0", ".status.phase", "Running")
		h.Present("ConfigMap/settings", "Service/db")
		h.Absent(migrate, "Deployment/web")

		h.Release("db-0")
		running.WaitFor("| migrating db")
		h.Expect("StatefulSet/db", ".status.readyReplicas", "1")
		h.Absent("Deployment/web")

		release(h, awaitPod(h, "role=task", ".status.phase", "Running"))
		running.Wait().Succeeds()
		h.Expect("Deployment/web", ".status.availableReplicas", "1")

		first := uid(h, migrate)
		stack(task("migrate").Does("log second migration; exit 0").Image(harness.OtherImage))
		out := deploy(h).Succeeds().Did(result.Replaced, migrate).Did(result.Configured)
		expectSame(t, "log", streamedLogs(out, "migrate"), "second migration")
		if uid(h, migrate) == first {
			t.Errorf("%s was not made anew", migrate)
		}
	})
}

func TestNewDatabaseIsAwaitedWhateverItsStrategy(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Task("migrate"), unschedulable(harness.StatefulSet("db")).Merge(onDelete).Annotations(predeployed, shortTimeout),
		unschedulable(harness.StatefulSet("cache")).Merge("spec: {updateStrategy: {rollingUpdate: {partition: 5}}}").Annotations(predeployed, shortTimeout))
	out := deploy(h).TimesOut()
	expect(t, out, "StatefulSet/db", result.TimedOut)
	expect(t, out, "StatefulSet/cache", result.TimedOut)
	h.Absent("Pod/migrate")
}

func TestFailedMigrationLeavesTheWorkloadsUntouched(t *testing.T) {
	eachTaskKind(t, func(t *testing.T, h *harness.H, kind string, task func(string) *harness.Manifest) {
		write(h, harness.Deployment("web").Replicas(0), harness.Service("web"), harness.ConfigMap("old"))
		deploy(h).Succeeds()
		before := h.Snapshot(selector)

		write(h, harness.Deployment("web").Image(harness.OtherImage), harness.Service("web").Annotations("team=shop"), task("migrate").Does("log column exists; exit 5"))
		out := deploy(h).Fails().Did(result.Skipped, "Deployment/web", "Service/web")
		expect(t, out, kind+"/migrate", result.Failed, "exit code 5", "column exists")
		expectExitCode(t, out, kind+"/migrate", 5)
		before.Changed("created " + kind + "/migrate")

		deploy(h, "--no-verify-result").Fails("column exists").Did(result.Replaced, kind+"/migrate")
		before.Changed("created " + kind + "/migrate")
	})
}

func TestUnchangedTaskRunsAgainWithItsWholeLog(t *testing.T) {
	eachTaskKind(t, func(t *testing.T, h *harness.H, kind string, task func(string) *harness.Manifest) {
		write(h, task("migrate").Does("count 3000; exit 0"))
		expectSame(t, "log", streamedLogs(deploy(h, "--labels", "team=data").Succeeds(), "migrate"), numbers(1, 3000)...)
		before := h.Snapshot(selector)
		expectSame(t, "log", streamedLogs(deploy(h, "--labels", "team=data", "--no-verify-result").Succeeds(), "migrate"), numbers(1, 3000)...)
		before.Changed("replaced " + kind + "/migrate")
	})
}

func TestEarlierRunIsAwaitedBeforeItIsReplaced(t *testing.T) {
	eachTaskKind(t, func(t *testing.T, h *harness.H, kind string, task func(string) *harness.Manifest) {
		write(h, task("migrate").Does("log first run; hold; exit 1"))
		startDeploy(h).WaitFor("| first run").Signal(os.Interrupt).Wait().Fails()
		first := uid(h, kind+"/migrate")

		write(h, task("migrate").Does("log second run; exit 0"))
		running := startDeploy(h).WaitFor("still running from an earlier deploy")
		h.Expect(kind+"/migrate", ".metadata.uid", first)
		release(h, awaitPod(h, "role=task", ".status.phase", "Running"))
		expectSame(t, "log", streamedLogs(running.Wait().Succeeds(), "migrate"), "second run")
	})
}

func TestEarlierRunThatNeverEndsIsLeftAlone(t *testing.T) {
	eachTaskKind(t, func(t *testing.T, h *harness.H, kind string, task func(string) *harness.Manifest) {
		write(h, task("migrate").Does("hold; exit 0").Annotations(shortTimeout), harness.CronJob("nightly"))
		expect(t, deploy(h).TimesOut(), kind+"/migrate", result.TimedOut)
		awaitPod(h, "role=task", ".status.phase", "Running")
		before := h.Snapshot(selector)
		deploy(h).TimesOut("its run from an earlier deploy has not ended", "kubectl delete")
		before.Unchanged()
	})
}

func TestEarlierRunThatCannotStartIsReplaced(t *testing.T) {
	eachTaskKind(t, func(t *testing.T, h *harness.H, kind string, task func(string) *harness.Manifest) {
		write(h, task("migrate").Image("Not An Image"), harness.CronJob("nightly"))
		expect(t, deploy(h).Fails(), kind+"/migrate", result.Failed, "invalid image name")
		h.Absent("CronJob/nightly")
		write(h, task("migrate"), harness.CronJob("nightly"))
		deploy(h).Succeeds().Did(result.Replaced, kind+"/migrate")
	})
}

func TestFinishedTasksWithGeneratedOrOldNamesArePruned(t *testing.T) {
	eachTaskKind(t, func(t *testing.T, h *harness.H, kind string, task func(string) *harness.Manifest) {
		write(h, task("migrate-"), task("seed-1"))
		deploy(h).Succeeds()
		old := h.Names(kind, selector)

		write(h, task("migrate-"), task("seed-2"))
		deploy(h).Succeeds().Did(result.Pruned, kind+"/"+old[0], kind+"/seed-1")
		if now := h.Names(kind, selector); len(now) != 2 || slices.Contains(now, old[0]) || now[1] != "seed-2" {
			t.Errorf("the tasks were %q, and are now %q", old, now)
		}
	})
}

func TestSeveralTasksAndContainersKeepTheirLogsApart(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Task("migrate").Init("wait", "log waited").Does("count 50; exit 0").Container("report", "log reported; exit 0"),
		harness.Task("seed").Does("log seeded; exit 0"))
	out := deploy(h).Succeeds()
	expectSame(t, "init container", streamedLogs(out, "migrate/wait"), "waited")
	expectSame(t, "first container", streamedLogs(out, "migrate/main"), numbers(1, 50)...)
	expectSame(t, "second container", streamedLogs(out, "migrate/report"), "reported")
	expectSame(t, "second task", streamedLogs(out, "seed"), "seeded")
}

func TestTaskThatRestartsInPlaceShowsEachRun(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Task("migrate").RestartPolicy(corev1.RestartPolicyOnFailure).Does("log trying; crash-once; log done; hold; exit 0"))
	// The first read is meant for the first run, but arrives after the restart.
	restarted := make(chan struct{})
	late, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
		if r.Subresource != "log" {
			return nil
		}
		return proxy.Block(restarted)
	})
	running := startDeploy(late)
	h.Await("Pod/migrate", ".status.containerStatuses[0].restartCount", "1")
	close(restarted)
	running.WaitFor("| done")
	h.Release("migrate")
	expectSame(t, "log", streamedLogs(running.Wait().Succeeds(), "migrate"), "trying", "trying", "done")
}

func TestOutputThatTheNodeHasRemovedIsSaidToBeMissing(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Task("migrate"))
	logsRemoved, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
		if r.Subresource != "log" {
			return nil
		}
		return proxy.Respond(http.StatusOK, "unable to retrieve container logs for containerd://1")
	})
	deploy(logsRemoved).Succeeds("warning: the logs of Pod/migrate are incomplete").Lacks("containerd")
}

func TestPredeployedFalseMovesATaskToTheLastWave(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Task("smoke").Does("exit 1").Annotations("kdeploy/predeployed=false"), harness.CronJob("nightly"))
	expect(t, deploy(h).Fails(), "Pod/smoke", result.Failed)
	h.Present("CronJob/nightly")
}
