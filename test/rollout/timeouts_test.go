package rollout_test

import (
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestTimeoutsAloneExitWith70AndPruneNothing(t *testing.T) {
	h := harness.New(t)
	write(h, harness.ConfigMap("old"))
	deploy(h).Succeeds()

	write(h, harness.Deployment("fine"), unschedulable(harness.Deployment("stuck")).Annotations("kdeploy/timeout-override=1s"))
	out := deploy(h).TimesOut().Did(result.Kept, "ConfigMap/old")
	expect(t, out, "Deployment/stuck", result.TimedOut, "not ready after 1s")
	expect(t, out, "Deployment/fine", result.Ready)
	expectSame(t, "result", []string{string(out.Result().Outcome)}, "timeout")
	h.Present("ConfigMap/old")
}

func TestFailureBesideATimeoutExitsWith1(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Job("broken").Does("hold; exit 1"), unschedulable(harness.Deployment("slow")),
		unschedulable(harness.Deployment("stuck")).Annotations("kdeploy/timeout-override=1s"))
	running := startDeploy(h).WaitFor("not ready after 1s")
	release(h, awaitPod(h, "job-name=broken", ".status.phase", "Running"))
	out := running.Wait().Fails()
	expect(t, out, "Job/broken", result.Failed)
	expect(t, out, "Deployment/stuck", result.TimedOut)
	expect(t, out, "Deployment/slow", result.Waiting, "0 of them available")
	expectSame(t, "result", []string{string(out.Result().Outcome)}, "failure")
}

func TestGlobalTimeoutOutranksLongerLimits(t *testing.T) {
	h := harness.New(t)
	write(h, unschedulable(harness.Deployment("web")).Annotations("kdeploy/timeout-override=1h"))
	deploy(h, "--no-verify-result").Succeeds()
	awaitEvent(h, "FailedScheduling")
	out := deploy(h, "--global-timeout", "15s").TimesOut("--global-timeout")
	expect(t, out, "Deployment/web", result.TimedOut, "not scheduled", "FailedScheduling")
}

// Each wave would fit into the limit by itself.
func TestGlobalTimeoutSpansTheWaves(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Task("migrate").Does("sleep 11s; exit 0"), harness.Job("report").Does("sleep 11s; exit 0"), harness.ConfigMap("settings"))
	deploy(h, "--global-timeout", "20s").TimesOut("--global-timeout")

	// The lock was given up although the time had run out.
	write(h, harness.ConfigMap("settings"))
	deploy(h, "--lock-timeout", "1s", "--no-prune").Succeeds()
}

func TestGlobalTimeoutBoundsEveryPhase(t *testing.T) {
	t.Parallel()
	for phase, hangs := range map[string]func(proxy.Request) bool{
		"discovery": func(r proxy.Request) bool { return r.Resource == "" },
		"plan":      func(r proxy.Request) bool { return r.IsList() && r.Resource == "configmaps" },
		"preflight": proxy.Request.IsDryRun,
		"apply":     func(r proxy.Request) bool { return r.IsWrite() && r.Resource == "configmaps" },
		"prune":     func(r proxy.Request) bool { return r.IsWrite() && r.Name == "old" },
	} {
		t.Run(phase, func(t *testing.T) {
			h := harness.New(t)
			write(h, harness.ConfigMap("old"))
			deploy(h).Succeeds()
			write(h, harness.ConfigMap("new"))
			slow, _ := h.WithProxy(proxy.When(hangs, proxy.Hang()))
			deploy(slow, "--global-timeout", "6s").TimesOut("--global-timeout")
			h.Present("ConfigMap/old")
		})
	}
}

func TestQuietWaitBringsAReminder(t *testing.T) {
	h := harness.New(t)
	write(h, unschedulable(harness.Deployment("web")))
	running := startDeploy(h).WaitFor("still waiting for Deployment/web")
	h.Delete("Deployment/web")
	out := running.Wait().Fails().Matches(`still waiting for Deployment/web \(\w+\): 1 of 1 replicas updated, 0 of them available`)
	if lines := strings.Count(out.Stderr, "1 of 1 replicas updated"); lines != 2 {
		t.Errorf("one state was shown on %d lines, want one and its reminder\n%s", lines, out)
	}
}

func TestNoVerifyResultDoesNotWait(t *testing.T) {
	h := harness.New(t)
	write(h, harness.ConfigMap("old"))
	deploy(h).Succeeds()
	write(h, harness.Deployment("web").Image("Not An Image"), unschedulable(harness.Job("report")))
	watched, requests := h.WithProxy(nil)
	expect(t, deploy(watched, "--no-verify-result").Succeeds().Did(result.Pruned, "ConfigMap/old"), "Deployment/web", "")
	h.Present("Deployment/web", "Job/report")
	requests.ExpectNone(t, "watches", proxy.Request.IsWatch)
}

func TestBadAnnotationsAreRefusedTogether(t *testing.T) {
	h := harness.New(t)
	bad := map[string]*harness.Manifest{
		"Deployment/words":    harness.Deployment("words").Annotations("kdeploy/timeout-override=soon"),
		"Deployment/unitless": harness.Deployment("unitless").Annotations("krane.shopify.io/timeout-override=300"),
		"Deployment/zero":     harness.Deployment("zero").Annotations("kdeploy/timeout-override=0s"),
		"ConfigMap/long":      harness.ConfigMap("long").Annotations("kdeploy/timeout-override=25h"),
		"Deployment/most":     harness.Deployment("most").Annotations("kdeploy/required-rollout=most"),
		"Deployment/over":     harness.Deployment("over").Annotations("krane.shopify.io/required-rollout=150%"),
		"Deployment/recreate": harness.Deployment("recreate").Annotations("kdeploy/required-rollout=maxUnavailable").Merge("spec: {strategy: {type: Recreate}}"),
		"Job/half":            harness.Job("half").Annotations("kdeploy/required-rollout=50%"),
		"Service/skip":        harness.Service("skip").Annotations("kdeploy/skip-endpoint-validation=yes"),
		"Job/suspended":       harness.Job("suspended").Annotations(predeployed).Merge("spec: {suspend: true}"),
		"Job/optional":        harness.Job("optional").Annotations(predeployed, "kdeploy/required-rollout=none"),
		"Job/early":           harness.Job("early").Annotations("kdeploy/predeployed=yes"),
	}
	manifests := []*harness.Manifest{harness.ConfigMap("fine").Annotations("kdeploy/timeout-override=1.5h")}
	for _, manifest := range bad {
		manifests = append(manifests, manifest)
	}
	write(h, manifests...)
	before := h.Snapshot("")
	out := deploy(h).Fails()
	before.Unchanged()
	for _, problem := range out.Result().Errors {
		if bad[problem.Object] == nil || problem.File == "" || problem.Line == 0 || problem.Remedy == "" || !strings.Contains(problem.Cause+problem.Remedy, "annotation") {
			t.Errorf("unexpected or incomplete problem: %#v", problem)
		}
		delete(bad, problem.Object)
	}
	for ref := range bad {
		t.Errorf("%s was not refused", ref)
	}
}
