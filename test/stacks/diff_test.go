package stacks_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestDiffShowsThePlanAndWritesNothing(t *testing.T) {
	h := harness.New(t)
	deploy(h, "branch=a", harness.ConfigMap("settings", "level=info"), harness.ConfigMap("same"), harness.ConfigMap("old"),
		harness.ConfigMap("common").Annotations(shared), harness.DaemonSet("agent"))
	next := stackOf(h, "branch=a", harness.ConfigMap("settings", "level=debug"), harness.ConfigMap("same"),
		harness.DaemonSet("agent").Env("MODE=new"), harness.Deployment("web"))
	before := h.Snapshot("")
	watched, p := h.WithProxy(nil)

	watched.Run("diff", next...).
		Succeeds("--- live/ConfigMap/settings\n+++ planned/ConfigMap/settings\n", "\n-  level: info\n+  level: debug\n", "Nothing was changed.").
		Has("+  progressDeadlineSeconds: 600"). // a default, which only the server knows
		Matches(`(?s)level: debug.*^\W*pruned +ConfigMap/old.*^\W*kept +ConfigMap/common +it is shared`).
		Lacks("live/ConfigMap/same", "status:", "managedFields", "resourceVersion", "uid:", "generation", "last-applied")
	watched.Run("diff", inJSON(with(next, "--exit-code")...)...).Exits(2).Did(result.Pruned, "ConfigMap/old")

	p.ExpectNone(t, "writes", proxy.Request.IsWrite)
	before.Unchanged()
}

func TestDiffExitCodeCountsAPruneAsAChange(t *testing.T) {
	h := harness.New(t)
	both := stackOf(h, "branch=a", harness.ConfigMap("one"), harness.ConfigMap("two"))
	h.Run("diff", with(both, "--exit-code")...).Exits(2)
	h.Absent(leaseOf("branch=a"), "ConfigMap/one")

	h.Run("deploy", both...).Succeeds()
	h.Run("diff", with(both, "--exit-code")...).Succeeds("nothing to do")
	one := with(stackOf(h, "branch=a", harness.ConfigMap("one")), "--exit-code")
	h.Run("diff", one...).Exits(2)
	h.Run("diff", with(one, "--no-prune")...).Succeeds()
}

func TestDiffRefusesWhatDeployRefuses(t *testing.T) {
	h := harness.New(t)
	deployOne(h, "branch=b", "theirs")
	deploy(h, "branch=a", harness.ConfigMap("frozen", "key=old").Merge("immutable: true"),
		harness.ConfigMap("c1"), harness.ConfigMap("c2"), harness.ConfigMap("c3"), harness.ConfigMap("c4"))
	before := h.Snapshot("")
	for cause, args := range map[string][]string{
		"stack branch=b": with(stackOf(h, "branch=a", harness.ConfigMap("theirs")), "--no-prune"),
		"immutable":      with(stackOf(h, "branch=a", harness.ConfigMap("frozen", "key=new").Merge("immutable: true")), "--no-prune"),
		"--max-prune":    stackOf(h, "branch=a", harness.ConfigMap("c1")),
		"does not match": {"-f", stackOf(h, "branch=c", harness.ConfigMap("c1"))[1], "-l", "branch=a"},
	} {
		predicted := h.Run("diff", inJSON(with(args, "--exit-code")...)...).Fails(cause).Result()
		check.Equal(t, "errors", predicted.Errors, h.Run("deploy", inJSON(args...)...).Fails(cause).Result().Errors)
	}
	before.Unchanged()
}

func TestDiffShowsASecretsKeysAndNothingOfItsValues(t *testing.T) {
	h := harness.New(t)
	const old, rotated, steady, dropped, added, ancient = "old-hunter2", "new-hunter3", "steady-value", "dropped-value", "added-value", "ancient-value"
	checksum := func(value string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(value))) }
	var forbidden []string
	for _, value := range []string{old, rotated, steady, dropped, added, ancient} {
		forbidden = append(forbidden, value, harness.Base64(value), checksum(value)[:8])
	}
	kubectlApply(h, "branch=a", harness.Secret("gone", "key="+dropped),
		harness.Secret("api", "token="+old, "same="+steady, "removed="+dropped).Annotations("checksum="+checksum(old), "copy="+ancient))
	h.Patch("Secret/api", `metadata: {annotations: {example.com/original: '{"token": "`+ancient+`"}'}}`)
	key := h.NewKey()
	h.WriteText("secrets.ejson", key.Secrets(`{"sealed": {"_type": "Opaque", "_labels": {"_branch": "a"}, "data": {"password": "`+added+`"}}}`))
	next := with(stackOf(h, "branch=a",
		harness.Secret("api", "token="+rotated, "same="+steady, "fresh="+added).Annotations("checksum="+checksum(rotated), "copy=none")),
		"-f", "secrets.ejson", "--ejson-keydir", key.Dir)

	for _, flags := range [][]string{{"--verbose"}, {"--no-preflight"}, {"--server-side", "--force-conflicts"}, {"-o", "json"}} {
		output := h.Run("diff", with(next, with(flags, "--summary", "summary.md")...)...).Lacks(forbidden...).
			Succeeds("token: (hidden, old value)", "token: (hidden, new value)", "fresh: (hidden)", "password: (hidden)").Lacks("same: (hidden, ")
		if flags[0] == "--verbose" {
			output.Has("-  removed: (hidden)", "+  fresh: (hidden)")
		}
		summary, err := os.ReadFile(h.Path("summary.md"))
		check.NoError(t, err)
		leaks := func(text string) bool { return strings.Contains(string(summary), text) }
		if !leaks("token: (hidden") || slices.ContainsFunc(forbidden, leaks) {
			t.Fatalf("with %v the summary should show keys alone:\n%s", flags, summary)
		}
	}
}

func TestDiffAsAReadOnlyUser(t *testing.T) {
	h := harness.New(t)
	same := stackOf(h, "branch=a", harness.ConfigMap("settings", "level=info"))
	h.Run("deploy", same...).Succeeds()
	next := stackOf(h, "branch=a", harness.ConfigMap("settings", "level=debug"), harness.ConfigMap("new", "key=value"))
	viewer := h.WithRole("view")

	viewer.Run("diff", with(same, "--exit-code")...).Succeeds()
	// A dry run needs the same permissions as a write.
	viewer.Run("diff", next...).Fails("ConfigMap/settings", "--no-preflight")
	viewer.Run("diff", with(next, "--no-preflight", "--exit-code")...).Exits(2).Has("-  level: info\n+  level: debug\n", "+  key: value")
	h.Expect("ConfigMap/settings", ".data.level", "info")
}
