package rollout_test

import (
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

const stayUpMessage = "making sure that it stays up"

func TestHealthyRolloutPasses(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("web").Replicas(2), harness.Service("web"), harness.Deployment("unset"), harness.Deployment("idle").Replicas(0))
	out := deployAsText(h).Succeeds("2 of 2 replicas available", "1 of 1 replicas available", "scaled to 0 replicas").Lacks("\x1b")
	h.Expect("Deployment/web", ".status.availableReplicas", "2")
	h.Expect("Deployment/unset", ".status.availableReplicas", "1")

	summary := strings.Split(strings.TrimSpace(out.Stdout), "\n")
	if len(summary) > 24 || !strings.HasPrefix(summary[len(summary)-1], "Result: SUCCESS") {
		t.Errorf("the result should come last and fit one screen\n%s", out)
	}
}

func TestOnlyPodsWithoutAProbeOrMinReadySecondsMustStayUp(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("bare"), harness.Deployment("probed").Does("unready; ready"),
		harness.Deployment("patient").Merge("spec: {minReadySeconds: 3}"))
	out := deploy(h).Succeeds()
	var paused []string
	for line := range strings.Lines(out.Stderr) {
		if strings.Contains(line, stayUpMessage) {
			paused = append(paused, strings.Fields(line)[1])
		}
	}
	expectSame(t, "the workloads that had to stay up", paused, "Deployment/bare:")
}

func TestOldHealthyStatusIsNotTakenForTheNewRevisions(t *testing.T) {
	t.Parallel()
	for name, strategy := range map[string]string{
		"surge":          "{type: RollingUpdate}",
		"maxUnavailable": "{rollingUpdate: {maxUnavailable: 1, maxSurge: 0}}",
		"Recreate":       "{type: Recreate}",
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			web := func() *harness.Manifest { return harness.Deployment("web").Merge("spec: {strategy: " + strategy + "}") }
			write(h, web())
			deploy(h).Succeeds()

			write(h, web().Does(neverReady).Annotations("kdeploy/timeout-override=10s"))
			expect(t, deploy(h).TimesOut(), "Deployment/web", result.TimedOut, "not ready after 10s")

			write(h, web().Image(harness.OtherImage))
			expect(t, deploy(h).Succeeds(), "Deployment/web", result.Ready)
			h.Expect("Deployment/web", ".status['replicas','updatedReplicas','availableReplicas']", "1 1 1")
		})
	}
}

func TestProgressDeadlineTimesOutAndItsStaleConditionIsIgnored(t *testing.T) {
	h := harness.New(t)
	write(h, unschedulable(harness.Deployment("web")).Merge("spec: {progressDeadlineSeconds: 3}"))
	expect(t, deploy(h).TimesOut(), "Deployment/web", result.TimedOut, "no progress for 3s (progressDeadlineSeconds)")
	const progress = `.status.conditions[?(@.type=="Progressing")].reason`
	h.Await("Deployment/web", progress, "ProgressDeadlineExceeded")

	write(h, harness.Deployment("web"))
	deploy(h).Succeeds()
	h.Expect("Deployment/web", progress, "NewReplicaSetAvailable")
}

func TestTimeoutOverrideOutlastsTheProgressDeadline(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("web").Does(readyOnRelease).Merge("spec: {progressDeadlineSeconds: 1}").Annotations("krane.shopify.io/timeout-override=PT3M"))
	running := startDeploy(h)
	h.Await("Deployment/web", `.status.conditions[?(@.type=="Progressing")].reason`, "ProgressDeadlineExceeded")
	release(h, awaitPod(h, "app=web", ".status.phase", "Running"))
	running.Wait().Succeeds()
}

func TestPartialRollout(t *testing.T) {
	t.Parallel()
	for name, annotation := range map[string]string{
		"percentage":     "kdeploy/required-rollout=34%",
		"maxUnavailable": "krane.shopify.io/required-rollout=maxUnavailable",
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			write(h, harness.Deployment("web").Replicas(3).Does(readyOnRelease).Annotations(annotation).
				Merge("spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}"))
			running := startDeploy(h)
			h.Await("Deployment/web", ".status.replicas", "3")
			pods := h.Names("Pod", "app=web")
			h.Release(pods[0])
			running.WaitFor("1 of them available")
			h.Release(pods[1])
			expect(t, running.Wait().Succeeds(), "Deployment/web", result.Ready, "2 of 3", "asks for 2")
			h.Expect("Deployment/web", ".status.availableReplicas", "2")
		})
	}
}

func TestWhatIsNotAwaitedSaysSo(t *testing.T) {
	h := harness.New(t)
	const none = "kdeploy/required-rollout=none"
	write(h, harness.Deployment("paused").Merge("spec: {paused: true}"), harness.Job("suspended").Merge("spec: {suspend: true}"),
		unschedulable(harness.Deployment("optional")).Annotations(none), unschedulable(harness.Job("background")).Annotations(none))
	out := deploy(h).Succeeds("warning: Deployment/paused: paused", "warning: Job/suspended: suspended")
	expect(t, out, "Deployment/optional", result.Ready, "required-rollout is none")
	expect(t, out, "Job/background", result.Ready, "required-rollout is none")
	h.Expect("Deployment/optional", ".status.availableReplicas", "")
}

func TestWorkloadThatIsChangedOrDeletedDuringTheWaitFails(t *testing.T) {
	t.Parallel()
	for says, interfere := range map[string]func(*harness.H){
		"deleted": func(h *harness.H) { h.Delete("Deployment/web") },
		"someone else changed": func(h *harness.H) {
			h.Patch("Deployment/web", "spec: {template: {spec: {nodeSelector: null}}}")
		},
	} {
		t.Run(says, func(t *testing.T) {
			h := harness.New(t)
			write(h, unschedulable(harness.Deployment("web")))
			running := startDeploy(h).WaitFor("0 of them available")
			interfere(h)
			expect(t, running.Wait().Fails(), "Deployment/web", result.Failed, says)
		})
	}
}
