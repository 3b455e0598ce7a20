package faults_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func always(proxy.Request) bool { return true }

func TestServerThatNeverAnswers(t *testing.T) {
	h := harness.New(t)
	prepareChange(h)
	silent, _ := h.WithProxy(proxy.When(always, proxy.Hang()))
	silent.Run("deploy", deployArgs("--request-timeout", "1s")...).Fails("cannot reach the cluster", "did not answer within 1s")
	silent.Run("destroy", "-l", ours, "--yes", "--request-timeout", "1s").Fails("did not answer within 1s")
	silent.Run("deploy", deployArgs("--global-timeout", "1s")...).TimesOut("--global-timeout")
	expectChangeNotMade(h)
}

func TestUnansweredWriteIsSentAgain(t *testing.T) {
	h := harness.New(t)
	prepareChange(h)
	update := func(r proxy.Request) bool { return r.IsWrite() && r.Name == "kept" }
	faulty, p := h.WithProxy(proxy.When(firstTime(update), proxy.Hang()))
	faulty.Run("deploy", deployArgs("--request-timeout", "5s")...).Succeeds()
	expectChangeMade(h)
	if sent := p.Requests(update); len(sent) < 2 {
		t.Fatalf("the update was sent as %v, want a second try", sent)
	}
}

func TestServerWithoutAggregatedDiscovery(t *testing.T) {
	h := harness.New(t)
	widgets := h.InstallCRD("Widget")
	discovery := func(r proxy.Request) bool { return r.Path == "/api" || r.Path == "/apis" }
	old, p := h.WithProxy(proxy.When(discovery, proxy.Header("Accept", "application/json")))
	old.Write("app/widget.yaml", widgets.Instance("one").Labels(ours))
	prepareChange(old)
	old.Remove("app/widget.yaml")

	// One group that cannot be described must not pass for a group without objects.
	for group, says := range map[string]string{"/apis/" + widgets.Group + "/v1": widgets.Group, "/api/v1": "API group core"} {
		broken, _ := old.WithProxy(proxy.When(func(r proxy.Request) bool { return r.Path == group }, proxy.Status(http.StatusServiceUnavailable)))
		broken.Run("deploy", deployArgs()...).Fails(says)
	}
	expectChangeNotMade(h)

	old.Run("deploy", deployArgs("-o", "json")...).Succeeds().Did(result.Pruned, "Secret/old", "Widget/one")
	expectChangeMade(h)
	h.Absent(widgets.Ref("one"))
	if len(p.Requests(func(r proxy.Request) bool { return r.Path == "/apis/apps/v1" })) == 0 {
		t.Fatal("no group was asked for its kinds")
	}
}

func TestKindThatCannotBeListedMattersOnlyToItsUsers(t *testing.T) {
	h := harness.New(t)
	widgets := h.InstallCRD("Widget")
	h.Write("widget.yaml", widgets.Instance("one").Labels(theirs))
	h.Run("deploy", "-f", "widget.yaml", "-l", theirs).Succeeds()
	prepareChange(h)
	h.WriteText("keep.txt", "a\n")

	faulty, _ := h.WithProxy(proxy.When(func(r proxy.Request) bool { return r.Group == widgets.Group }, proxy.Status(http.StatusServiceUnavailable)))
	faulty.Run("deploy", deployArgs()...).Succeeds("warning", widgets.Name())
	expectChangeMade(h)
	// gc goes first. Once another command has locked the stack, its deploy's time is known only to the second, and may seem later than keep.txt.
	faulty.Run("gc", "--key", "branch", "--keep-from", "keep.txt", "--yes").Fails(widgets.Name())
	faulty.Run("destroy", "-l", theirs, "--yes").Fails(widgets.Name())
	faulty.Run("status", "-l", theirs).Fails(widgets.Name())
	faulty.Run("list").Has(widgets.Name(), theirs)
	h.Present(widgets.Ref("one"))
}

func TestBrokenWatchIsResumed(t *testing.T) {
	const expired = `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`
	for name, action := range map[string]proxy.Action{
		"refused as expired": proxy.Fail(apierrors.NewResourceExpired("too old resource version")),
		"ended as expired":   proxy.Respond(http.StatusOK, expired+"\n"),
		"garbled":            proxy.Respond(http.StatusOK, `{"type": "MODIFIED", "object": {"apiVers`),
		"cut":                nil,
	} {
		for code, ending := range []string{"exit 0", "exit 3"} {
			t.Run(name+", "+ending, func(t *testing.T) {
				h := harness.New(t)
				h.Write("app/all.yaml", harness.Task("migrate").Labels(ours).Does("hold; "+ending), harness.Deployment("web").Labels(ours))
				podWatch := func(r proxy.Request) bool { return r.IsWatch() && r.Resource == "pods" }
				faulty, p := h.WithProxy(proxy.When(proxy.Request.IsWatch, action))
				deploy := faulty.Start("deploy", deployArgs()...)
				h.Eventually("a second watch", func() bool {
					if action == nil {
						p.CutStreams()
					}
					return len(p.Requests(podWatch)) > 1 || !deploy.Running()
				})
				p.SetHook(nil)
				h.Release("migrate")
				if out := deploy.Wait().Exits(code); code == 0 {
					h.Expect("Deployment/web", ".status.availableReplicas", "1")
				} else {
					out.Has("Pod/migrate failed")
					h.Absent("Deployment/web")
				}
			})
		}
	}
}

func TestRolloutThatCannotBeSeenIsNoSuccess(t *testing.T) {
	h := harness.New(t)
	prepareChange(h)
	h.Write("app/web.yaml", harness.Deployment("web").Labels(ours).Annotations("kdeploy/timeout-override=3s"))
	faulty, p := h.WithProxy(nil)
	reads := func(r proxy.Request) bool { return r.Method == http.MethodGet && r.Resource == "deployments" }
	p.SetHook(func(r proxy.Request) proxy.Action {
		if r.IsWrite() && r.Resource == "deployments" {
			p.SetHook(proxy.When(reads, proxy.Status(http.StatusInternalServerError)))
		}
		return nil
	})
	out := faulty.Run("deploy", deployArgs("-o", "json")...).TimesOut().Did(result.Pruned)
	if web := out.Resource("Deployment/web"); !strings.Contains(fmt.Sprint(web.Message, web.Notes), "injected by the test proxy") {
		t.Errorf("the result does not say why the Deployment could not be seen\n%s", out)
	}
	h.Present("Secret/old")
}
