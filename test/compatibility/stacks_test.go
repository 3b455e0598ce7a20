package compatibility_test

import (
	"slices"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

const selector = "branch=a"

// writeStack writes one object of each common kind, and returns those that a destroy removes.
func writeStack(h *harness.H) (owned []string) {
	common := harness.ConfigMap("common", "key=value").Annotations("kdeploy/lifecycle=shared")
	h.Write("app/stack.yaml", harness.Labelled(selector, append(harness.Fixture("web-app.yaml"), common)...)...)
	return []string{
		"ConfigMap/settings", "Secret/api", "ServiceAccount/app", "Deployment/web", "Service/web", "StatefulSet/db", "Service/db",
		"DaemonSet/agent", "CronJob/nightly", "Job/seed", "PodTemplate/console",
	}
}

func TestEitherVersionTakesOverTheOthersStack(t *testing.T) {
	for mode, flags := range map[string][]string{"client-side": nil, "server-side": {"--server-side"}} {
		t.Run(mode+" upgrade", func(t *testing.T) {
			h := harness.New(t)
			takeOver(t, h, lastRelease(t).Binary, h.Binary(), flags)
		})
		t.Run(mode+" downgrade", func(t *testing.T) {
			h := harness.New(t)
			takeOver(t, h, h.Binary(), lastRelease(t).Binary, flags)
		})
	}
}

// takeOver deploys with one binary, and then lists, redeploys and destroys with the other.
func takeOver(t *testing.T, h *harness.H, first, second string, flags []string) {
	key := h.NewKey()
	h = h.WithEnv(key.Env())
	owned := writeStack(h)
	h.WriteText("app/secrets.ejson", key.Secrets(`{"api": {"_type": "Opaque", "_labels": {"_branch": "a"}, "data": {"token": "s3cret-token"}}}`))
	run := func(h *harness.H, binary, verb string, args ...string) *harness.Output {
		t.Helper()
		return h.StartProgram(binary, slices.Concat([]string{verb, h.Namespace, h.Context, "-o", "json"}, args)...).Wait().Succeeds()
	}
	deploy := slices.Concat([]string{"-f", "app", "-l", selector, "--current-sha", "abc123"}, flags)
	all := append(slices.Clone(owned), "ConfigMap/common")
	run(h, first, "deploy", append(deploy, "--ttl", "7d")...).Did(result.Created, all...)

	stacks := run(h, second, "list").Result().Stacks
	if len(stacks) != 1 || stacks[0].Selector != selector || stacks[0].Objects != len(all) ||
		stacks[0].Result != "success" || stacks[0].Revision != "abc123" || stacks[0].Expires.IsZero() {
		t.Fatalf("the stacks are listed as %+v", stacks)
	}
	run(h, second, "status", "-l", selector, "--wait")

	before, pods := h.Snapshot(""), h.Names("Pod", "")
	watched, requests := h.WithProxy(nil)
	if run(watched, second, "deploy", deploy...).Did(result.Unchanged, all...).Result().Expires.IsZero() {
		t.Error("the stack's TTL was forgotten")
	}
	requests.ExpectNone(t, "writes by the redeploy", proxy.Request.IsStackWrite)
	before.Unchanged()
	if now := h.Names("Pod", ""); len(pods) == 0 || !slices.Equal(now, pods) {
		t.Errorf("the pods were %v, and are %v", pods, now)
	}

	run(h, second, "destroy", "-l", selector, "--yes").Did(result.Pruned, owned...)
	h.Absent(owned...)
	h.Present("ConfigMap/common")
	if left := run(h, first, "list").Result().Stacks; len(left) > 0 {
		t.Errorf("after the destroy, the stacks are listed as %+v", left)
	}
}

func TestStatusNoticesADeployByTheLastRelease(t *testing.T) {
	h, released := harness.New(t), lastRelease(t)
	h.Write("app.yaml", harness.Labelled(selector, harness.ConfigMap("kept"), harness.ConfigMap("dropped"))...)
	h.Run("deploy", "-f", "app.yaml", "-l", selector).Succeeds()
	h.Write("app.yaml", harness.ConfigMap("kept").Labels(selector))
	h.StartProgram(released.Binary, "deploy", "-f", "app.yaml", "-l", selector).Wait().Succeeds()

	h.Absent("ConfigMap/dropped")
	h.Run("status", "-l", selector).Succeeds()
}

func TestNameThatTheReleaseHasDroppedIsNotTrusted(t *testing.T) {
	h := harness.New(t)
	h.Write("app.yaml", harness.Labelled(selector, harness.ConfigMap("settings"))...)
	flags := []string{"-f", "app.yaml", "-l", selector}
	h.Run("deploy", append(flags, "--isolate")...).Succeeds()
	runReleased(t, h, "deploy", append(flags, "--max-prune", "100%")...)
	h.Absent("ConfigMap/a-settings")

	before := h.Snapshot("")
	h.Run("deploy", append(flags, "--isolate")...).Fails("leave out --isolate")
	h.Run("deploy", flags...).Succeeds()
	before.Unchanged()
}
