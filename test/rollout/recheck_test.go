package rollout_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func migration() *harness.Manifest {
	return harness.Task("migrate").Does("log migrating; hold; exit 0")
}

func TestCustomResourceThatStallsDuringATaskFails(t *testing.T) {
	h := harness.New(t)
	widgets := h.InstallCRD("Widget")
	write(h, widgets.Instance("v"), widgets.Instance("w"), migration())
	watched, p := h.WithProxy(nil)
	running := startDeploy(watched).WaitFor("| migrating")
	reads := func() int {
		return len(p.Requests(func(r proxy.Request) bool { return r.Resource == widgets.Plural() && !r.IsWatch() }))
	}
	before := reads()
	reportStatus(h, widgets.Ref("w"), 1, "conditions: [{type: Stalled, status: 'True', message: too large}]")
	h.Release("migrate")
	expect(t, running.Wait().Fails(), "Widget/w", result.Failed, "too large")
	if got := reads() - before; got != 1 {
		t.Fatalf("the widgets were read again with %d requests, want 1", got)
	}
}

func TestCustomResourceWithNoStatusCausesAWarningWhenWritten(t *testing.T) {
	h := harness.New(t)
	widgets := h.InstallCRD("Widget")
	write(h, widgets.Instance("v"), widgets.Instance("w"))
	deployAsText(h).Succeeds("Widget/v, Widget/w could not be verified")
	h.Present(widgets.Ref("v"), widgets.Ref("w"))

	watched, p := h.WithProxy(nil)
	deployAsText(watched).Succeeds().Lacks("could not be verified")
	if reads := p.Requests(func(r proxy.Request) bool { return r.Resource == widgets.Plural() && r.Group == widgets.Group }); len(reads) != 1 {
		t.Fatalf("an unchanged deploy should make only the plan's list, got %v", reads)
	}
}

func TestUnchangedWorkloadIsCheckedAsItIsAfterATask(t *testing.T) {
	t.Parallel()
	web := func() *harness.Manifest { return harness.Deployment("web").Does(crashesOnRelease) }
	for name, test := range map[string]struct {
		disrupt func(*harness.H)
		says    string
	}{
		"deleted": {func(h *harness.H) { h.Delete("Deployment/web") }, "deleted or replaced"},
		"replaced": {func(h *harness.H) {
			h.Delete("Deployment/web")
			h.Create(web().Labels(selector))
		}, "deleted or replaced"},
		"crashed": {func(h *harness.H) {
			releaseApp(h, "web")
			h.Await("Deployment/web", ".status.unavailableReplicas", "1")
		}, "crash loop"},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			write(h, web(), harness.ConfigMap("old"))
			deploy(h).Succeeds()
			write(h, web(), migration())
			running := startDeploy(h).WaitFor("| migrating")
			test.disrupt(h)
			h.Release("migrate")
			expect(t, running.Wait().Fails(), "Deployment/web", result.Failed, test.says)
			h.Present("ConfigMap/old")
		})
	}
}
