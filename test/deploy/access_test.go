package deploy_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestEditRoleDeploysAndPrunes(t *testing.T) {
	h := harness.New(t)
	editor := h.WithRole("edit")
	deploy(editor, objects{harness.Deployment("web"), harness.Service("web"), harness.Secret("old"), harness.Task("migrate")}).Succeeds()
	deploy(editor, objects{scaledToZero("web"), harness.Service("web")}).Succeeds("may not list", "podtemplates").Did(result.Pruned, "Secret/old", "Pod/migrate")
	h.Absent("Secret/old", "Pod/migrate")
}

func TestNarrowRolePrunesWhatItCanSee(t *testing.T) {
	h := harness.New(t)
	narrow := h.WithRules(harness.Allow("", "configmaps"))
	deploy(narrow, objects{placeholder(), harness.ConfigMap("old")}).Succeeds()
	deploy(narrow, objects{placeholder()}).Succeeds("skipped kinds that this user may not list", "secrets").Did(result.Pruned, "ConfigMap/old")
	h.Absent("ConfigMap/old")
	refused(t, deploy(narrow, objects{placeholder(), harness.Secret("api")}), "secrets")
}

func TestKindThatTheStackUsedMustBeListable(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{placeholder(), harness.PodTemplate("console")}).Succeeds()
	editor := h.WithRole("edit")
	refused(t, deploy(editor, objects{harness.ConfigMap("new")}), "the stack uses podtemplates", "grant it list")
	h.Absent("ConfigMap/new")
	deploy(h, objects{placeholder()}).Succeeds()
	deploy(editor, objects{harness.ConfigMap("new")}).Succeeds()
}

func TestForbiddenDeletionFailsTheDeploy(t *testing.T) {
	h := harness.New(t)
	rule := harness.Allow("", "configmaps")
	rule.Verbs = []string{"get", "list", "create", "patch"}
	deploy(h, objects{harness.ConfigMap("old")}).Succeeds()
	out := deploy(h.WithRules(rule), objects{placeholder()})
	failed(t, out, "ConfigMap/old: cannot delete it", "grant this user")
	kept(t, h, out, "ConfigMap/old", "deleting it failed")
}

func TestUnavailableGroupMattersOnlyIfTheStackNeedsIt(t *testing.T) {
	h := harness.New(t)
	const stale = `{"metadata":{"name":"metrics.example.com"},"versions":[{"version":"v1","freshness":"Stale"}]},`
	withUnavailableGroup, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
		switch {
		case r.Path == "/apis":
			return proxy.Rewrite(func(body []byte) []byte {
				return bytes.Replace(body, []byte(`"items":[`), []byte(`"items":[`+stale), 1)
			})
		case strings.HasPrefix(r.Path, "/apis/metrics.example.com"):
			return proxy.Status(http.StatusServiceUnavailable)
		}
		return nil
	})
	deploy(h, objects{harness.ConfigMap("old")}).Succeeds()
	deploy(withUnavailableGroup, objects{placeholder()}).Succeeds("skipped the API group metrics.example.com").Did(result.Pruned, "ConfigMap/old")
	refused(t, deploy(withUnavailableGroup, objects{harness.Object("metrics.example.com/v1", "Gauge", "g")}), "metrics.example.com, which is unavailable")
	h.Present("ConfigMap/placeholder")
}
