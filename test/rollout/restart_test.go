package rollout_test

import (
	"slices"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

const (
	restartable     = "kdeploy/restart=true"
	restartedAtPath = `.spec.template.metadata.annotations.kubectl\.kubernetes\.io/restartedAt`
)

func restart(h *harness.H, flags ...string) *harness.Output {
	return h.Run("restart", append([]string{"-o", "json"}, flags...)...)
}

func expectReplaced(t *testing.T, h *harness.H, app string, old []string) {
	t.Helper()
	now := podUIDs(h, app)
	if len(now) == 0 || len(now) != len(old) || slices.ContainsFunc(now, func(uid string) bool { return slices.Contains(old, uid) }) {
		t.Fatalf("the pods of %s were %q, and are now %q", app, old, now)
	}
}

func expectNotReplaced(t *testing.T, h *harness.H, app string, old []string) {
	t.Helper()
	if now := podUIDs(h, app); len(now) == 0 || !slices.Equal(now, old) {
		t.Fatalf("the pods of %s were %q, and are now %q", app, old, now)
	}
}

// restartTime is the restartedAt annotation, which the workload must have.
func restartTime(t *testing.T, h *harness.H, ref string) string {
	t.Helper()
	at := h.Field(ref, restartedAtPath)
	if at == "" {
		t.Fatalf("%s has not been restarted", ref)
	}
	return at
}

func TestRestartBySelectorReplacesOnlyThatBranchsAnnotatedPods(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("web").Annotations("shipit.shopify.io/restart=true"), harness.StatefulSet("cache").Annotations(restartable),
		harness.DaemonSet("agent").Annotations(restartable), harness.Deployment("plain"), harness.Deployment("opted-out").Annotations("kdeploy/restart=false"))
	h.Write("b.yaml", harness.Deployment("b-web").Labels("branch=b").Annotations(restartable))
	other := h.Start("deploy", "-f", "b.yaml", "-l", "branch=b")
	deploy(h).Succeeds()
	other.Wait().Succeeds()
	old := map[string][]string{}
	for _, app := range []string{"web", "cache", "agent", "plain", "opted-out", "b-web"} {
		old[app] = podUIDs(h, app)
	}

	restart(h, "--selector", selector).Succeeds().Did(result.Restarted, "Deployment/web", "StatefulSet/cache", "DaemonSet/agent")
	for _, app := range []string{"web", "cache", "agent"} {
		expectReplaced(t, h, app, old[app])
	}
	for _, app := range []string{"plain", "opted-out", "b-web"} {
		expectNotReplaced(t, h, app, old[app])
	}
}

func TestRestartChoosesByAnnotationOrByName(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.Deployment("web").Replicas(0).Annotations(restartable), harness.Deployment("plain").Replicas(0),
		harness.StatefulSet("db").Replicas(0), unschedulable(harness.DaemonSet("agent")))
	restart(h).Succeeds().Did(result.Restarted, "Deployment/web")
	first := h.Field("Deployment/web", restartedAtPath)
	h.Expect("Deployment/plain", restartedAtPath, "")

	restart(h, "--deployments", "web", "plain", "plain", "--statefulsets", "db", "--daemonsets", "agent").Succeeds().
		Did(result.Restarted, "Deployment/web", "Deployment/plain", "StatefulSet/db", "DaemonSet/agent")
	h.Expect("StatefulSet/db", ".metadata.generation", "2")
	if second := h.Field("Deployment/web", restartedAtPath); first == "" || second == first {
		t.Errorf("two restarts left the times %q and %q", first, second)
	}
}

func TestRestartRefusals(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.Deployment("web").Replicas(0).Labels(selector), harness.Deployment("paused").Merge("spec: {paused: true}"))
	narrow := h.WithRules(harness.Allow("apps", "deployments", "statefulsets"))
	before := h.Snapshot("")
	restart(h).Fails("has the restart annotation")
	restart(h, "--selector", selector).Fails("that matches branch=a has the restart annotation")
	restart(h, "--deployments", "web", "absent", "--statefulsets", "gone").Fails("Deployment/absent", "StatefulSet/gone", "not found")
	restart(h, "--deployments", "web", "paused").Fails("Deployment/paused", "it is paused")
	restart(h, "--deployments", "web", "--selector", selector).Fails("both by name and by --selector")
	restart(h, "--selector", "").Fails("selector")
	restart(narrow).Fails("may not list daemonsets", "grant it list on daemonsets.apps")
	before.Unchanged()
}

func TestNextDeployNeitherUndoesNorRepeatsARestart(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ annotations, flags []string }{
		"client-side":   {},
		"server-side":   {flags: []string{"--server-side"}},
		"replace":       {annotations: []string{"kdeploy/deploy-method-override=replace"}},
		"replace-force": {annotations: []string{"kdeploy/deploy-method-override=replace-force"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			web := func() *harness.Manifest {
				return harness.Deployment("web").Annotations(restartable).Annotations(test.annotations...)
			}
			write(h, web())
			deploy(h, test.flags...).Succeeds()
			restart(h, "-l", selector).Succeeds()
			restarted, restartedAt := podUIDs(h, "web"), restartTime(t, h, "Deployment/web")

			deploy(h, test.flags...).Succeeds().Did(result.Unchanged, "Deployment/web")
			if name != "replace-force" {
				write(h, web().Merge("spec: {revisionHistoryLimit: 4}"))
				deploy(h, test.flags...).Succeeds().Did(result.Configured, "Deployment/web")
			}
			h.Expect("Deployment/web", restartedAtPath, restartedAt)
			expectNotReplaced(t, h, "web", restarted)
		})
	}
}

func TestRestartSurvivesTheMoveToServerSide(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("web").Replicas(0).Annotations(restartable))
	deploy(h).Succeeds()
	restart(h, "-l", selector).Succeeds()
	restartedAt := restartTime(t, h, "Deployment/web")
	deploy(h, "--server-side").Succeeds()
	h.Expect("Deployment/web", restartedAtPath, restartedAt)
}

func TestRestartReplacesOnDeletePodsOneAtATime(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.StatefulSet("db").Replicas(2).Does(readyOnRelease).Merge(onDelete))
	h.Release("db-0")
	h.Release("db-1")
	h.Await("StatefulSet/db", ".status.readyReplicas", "2")
	old, lowest := podUIDs(h, "db"), uid(h, "Pod/db-0")

	running := h.Start("restart", "--statefulsets", "db").WaitFor("replacing Pod/db-1")
	h.Await("StatefulSet/db", ".status.updatedReplicas", "1")
	h.Await("Pod/db-1", ".status.phase", "Running")
	h.Present("Pod/db-0")
	h.Expect("Pod/db-0", ".metadata.uid", lowest)

	h.Release("db-1")
	h.Await("StatefulSet/db", ".status.updatedReplicas", "2")
	h.Release("db-0")
	running.Wait().Succeeds()
	expectReplaced(t, h, "db", old)
}

func TestRestartStopsAtAnOnDeletePodThatDoesNotComeBack(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.StatefulSet("db").Replicas(2).Merge(onDelete))
	h.Await("StatefulSet/db", ".status.readyReplicas", "2")
	h.Patch("StatefulSet/db", "spec: {template: {spec: {containers: [{name: main, image: Not An Image}]}}}")
	lowest := uid(h, "Pod/db-0")
	out := restart(h, "--statefulsets", "db", "--no-verify-result").Fails()
	expect(t, out, "StatefulSet/db", result.Failed, "invalid image name", "old pods left running: 1")
	h.Present("Pod/db-0")
	h.Expect("Pod/db-0", ".metadata.uid", lowest)
}

func TestRestartIsWatchedLikeADeploy(t *testing.T) {
	h := harness.New(t)
	h.Create(unschedulable(harness.Deployment("stuck")).Annotations("kdeploy/timeout-override=2s"), unschedulable(harness.Deployment("slow")),
		harness.Deployment("broken").Image("Not An Image"), unschedulable(harness.Deployment("partial")).Annotations("kdeploy/required-rollout=none"))
	out := restart(h, "--deployments", "stuck", "partial").TimesOut()
	expect(t, out, "Deployment/stuck", result.TimedOut)
	expect(t, out, "Deployment/partial", result.Ready)
	restart(h, "--deployments", "slow", "--global-timeout", "5s").TimesOut("--global-timeout")
	expect(t, restart(h, "--deployments", "broken").Fails(), "Deployment/broken", result.Failed, "invalid image name")
	restart(h, "--deployments", "broken", "--no-verify-result").Succeeds().Did(result.Restarted, "Deployment/broken")
}
