package compatibility_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestLastReleaseLeavesTheHistoryAndTheSequence(t *testing.T) {
	h := harness.New(t)
	write := func(sha string, more ...*harness.Manifest) []string {
		h.Write("app.yaml", harness.Labelled(selector, append(more, harness.ConfigMap("settings", "V="+sha))...)...)
		return []string{"-f", "app.yaml", "-l", selector, "--current-sha", sha}
	}
	seed := harness.Task("seed").Annotations("kdeploy/once=true")
	h.Run("deploy", append(write("one", seed), "--history", "3", "--sequence", "5")...).Succeeds()
	h.Run("deploy", write("two", seed)...).Succeeds()
	stored := h.Names("Secret", "")
	check.Equal(t, "Secrets", len(stored), 2)

	runReleased(t, h, "list").Has(selector, "two")
	runReleased(t, h, "deploy", write("three")...)
	h.Absent("Pod/seed")
	check.Equal(t, "Secrets", h.Names("Secret", ""), stored)
	h.Run("history", "-l", selector).Succeeds().Matches(`^1 +one .*stored`).Matches(`^3 +three .*live +an older kdeploy$`)

	h.Run("deploy", append(write("four", seed), "--sequence", "4")...).Fails("--sequence 5")
	// The last good revision is the release's, so an earlier one must not take its place unasked.
	h.Run("deploy", append(write("bad", seed, harness.Task("broken").Does("exit 1")), "--rollback-on-failure")...).Fails("revision, 3, was not stored")
	h.Absent("Pod/seed")
	h.Run("rollback", "-l", selector, "--to", "2").Succeeds()
	h.Expect("ConfigMap/settings", ".data.V", "two")

	runReleased(t, h, "destroy", "-l", selector, "--yes")
	h.Absent("ConfigMap/settings")
	h.Eventually("the history goes with the Lease", func() bool { return len(h.Names("Secret", "")) == 0 })
}
