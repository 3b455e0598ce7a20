package stacks_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func gc(h *harness.H, flags ...string) *harness.Output {
	return h.Run("gc", inJSON(with(flags, "--yes")...)...)
}

func gcKeeping(h *harness.H, branches string, flags ...string) *harness.Output {
	return gc(h.WithStdin(branches), with(flags, "--key", "branch", "--keep-from", "-")...)
}

func deployExpired(t *testing.T, h *harness.H, selector, name string) {
	t.Helper()
	deployOne(h, selector, name, "--ttl", "1h")
	backdate(t, h, selector, 2*time.Hour)
}

func TestGCDestroysOnlyWhatHasExpired(t *testing.T) {
	h := harness.New(t)
	deployExpired(t, h, "branch=expired", "expired")
	deployExpired(t, h, "branch=renewed", "renewed")
	deployOne(h, "branch=renewed", "renewed") // changes nothing, and gives no --ttl
	deployExpired(t, h, "branch=pinned", "pinned")
	deployOne(h, "branch=pinned", "pinned", "--ttl", "0")
	deployOne(h, "branch=endless", "endless")
	backdate(t, h, "branch=endless", 10000*time.Hour)
	renewed := recordOf(t, h, "branch=renewed")
	check.Equal(t, "the renewed stack's life", renewed.Expires.Sub(renewed.Time), time.Hour)
	before := h.Snapshot("branch")

	h.Run("gc").Fails("--yes")
	gc(h, "--protected-namespaces", h.Namespace).Fails("is protected")
	h.Run("gc", "--dry-run").Succeeds("branch=expired", "it expired at", "ConfigMap/expired", "Nothing was changed")
	before.Unchanged()

	check.Equal(t, "collected", selectors(gc(h).Succeeds().Result().Stacks), []string{"branch=expired"})
	before.Changed("deleted ConfigMap/expired")
	h.Absent(leaseOf("branch=expired"))
	h.Run("gc", "--yes").Succeeds("no stack is due to go")
}

func TestPinLastsUntilTheNextTTL(t *testing.T) {
	h := harness.New(t)
	deployOne(h, "branch=a", "settings", "--ttl", "0")
	deployOne(h, "branch=a", "settings")
	gcKeeping(h, "main").Succeeds().Did(result.Pruned)

	deployOne(h, "branch=a", "settings", "--ttl", "7d")
	gcKeeping(h, "main").Succeeds().Did(result.Pruned, "ConfigMap/settings")
}

func TestKeepListKeepsEverySpellingOfABranch(t *testing.T) {
	h := harness.New(t)
	slugOf := func(args ...string) string {
		return strings.TrimSpace(h.Kdeploy(with([]string{"slug"}, args...)...).Succeeds().Stdout)
	}
	for name, branch := range map[string]string{
		"as-written": "Fix_1.2", "by-slug": slugOf("feature/Login"), "short-slug": slugOf("a-rather-long-branch-name", "--max", "15"),
		"bare": "remote", "prefixed": slugOf("refs/heads/ci"), "gone": "feature-login",
	} {
		deployOne(h, "branch="+branch, name)
	}
	deployOne(h, "app=tools", "keyless", "--labels", "branch=gone")
	h.WriteText("branches.txt", "Fix_1.2\r\nrefs/heads/feature/Login\n\na-rather-long-branch-name\n  origin/remote\nci")
	before := h.Snapshot("branch")

	gc(h, "--key", "branch", "--keep-from", "branches.txt").Succeeds("its branch is not in the list")
	before.Changed("deleted ConfigMap/gone")
}

func TestBadKeepListIsRefused(t *testing.T) {
	h := harness.New(t)
	deployExpired(t, h, "branch=a", "settings")
	h.WriteText("empty.txt", "")
	h.WriteText("bom.txt", "\ufeff\r\n")

	gcKeeping(h, " \n\n").Fails("stdin", "empty")
	gc(h, "--key", "branch", "--keep-from", "empty.txt").Fails("empty.txt", "is empty")
	gc(h, "--key", "branch", "--keep-from", "bom.txt").Fails("is empty")
	gc(h, "--key", "branch", "--keep-from", "missing.txt").Fails("missing.txt")
	gc(h, "--key", "branch").Fails("--keep-from")
	gc(h, "--selector", "").Fails("empty")
	h.Present("ConfigMap/settings")
}

func TestGCNarrowedToOneApplication(t *testing.T) {
	h := harness.New(t)
	deployOne(h, "app=shop,branch=gone", "shop-gone")
	deployOne(h, "app=blog,branch=gone", "blog-gone")
	deployExpired(t, h, "app=blog,branch=old", "blog-old")
	deployExpired(t, h, "app=shop,branch=main", "shop-old") // the list does not postpone an expiry
	before := h.Snapshot("app")

	gcKeeping(h, "main\n", "-l", "app=shop").Succeeds()
	before.Changed("deleted ConfigMap/shop-gone", "deleted ConfigMap/shop-old")
}

func TestGCChecksAgainUnderTheLock(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"expired": nil, "unlisted": {"--key", "branch", "--keep-from", "-"}} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			deployExpired(t, h, "branch=a", "settings")
			collecting := pauseAt(h.WithStdin("main"), writeTo("leases"), "gc", with(flags, "--yes")...)
			deployOne(h, "branch=a", "settings")

			collecting.resume()
			collecting.Wait().Succeeds("deployed or removed in the meantime")
			h.Present("ConfigMap/settings")
			h.Expect(leaseOf("branch=a"), holderPath, "")
		})
	}
}

func TestStuckStackDoesNotStopTheOthers(t *testing.T) {
	h := harness.New(t)
	deployExpired(t, h, "branch=a", "stuck")
	deployExpired(t, h, "branch=b", "free")
	h.Patch("ConfigMap/stuck", "metadata: {finalizers: [example.com/backup]}")

	stacks := gc(h, "--global-timeout", "30s").TimesOut("ConfigMap/stuck", "finalizer example.com/backup").Result().Stacks
	check.Equal(t, "actions", []result.Action{stacks[0].Action, stacks[1].Action}, []result.Action{result.Skipped, result.Pruned})
	h.Absent("ConfigMap/free", leaseOf("branch=b"))

	h.Patch("ConfigMap/stuck", "metadata: {finalizers: null}")
	gc(h).Succeeds()
	h.Absent(leaseOf("branch=a"))
}

func TestGCKeepsDataUntilDeleteData(t *testing.T) {
	h := harness.New(t)
	deployDatabase(h, "branch=a")

	gcKeeping(h, "main").Succeeds().Did(result.Pruned, "StatefulSet/db")
	check.Equal(t, "action on leftovers", gcKeeping(h, "main").Succeeds().Result().Stacks[0].Action, result.Kept)
	h.Present(dbPVC)
	gcKeeping(h, "main", "--delete-data").Succeeds().Did(result.Pruned, dbPVC)
	h.Absent(dbPVC, leaseOf("branch=a"))
}

func TestStackNewerThanTheKeepListStays(t *testing.T) {
	h := harness.New(t)
	keeping := []string{"--key", "branch", "--keep-from", "branches.txt"}
	deployOne(h, "branch=again", "again")
	deployOne(h, "branch=gone", "gone")
	h.WriteText("branches.txt", "main\n")
	deployOne(h, "branch=new", "new")
	deployOne(h, "branch=again", "again")
	deployOne(h, "branch=no-lease", "no-lease")
	h.Delete(leaseOf("branch=no-lease"))
	deployExpired(t, h, "branch=expired", "expired")
	before := h.Snapshot("branch")

	h.Run("gc", with(keeping, "--dry-run")...).Succeeds("branch=new", "newer than the list")
	gc(h, keeping...).Succeeds("newer than the list")
	before.Changed("deleted ConfigMap/expired", "deleted ConfigMap/gone")

	h.WriteText("branches.txt", "no-lease\n")
	gc(h, keeping...).Succeeds().Did(result.Pruned, "ConfigMap/again", "ConfigMap/new")
	gcKeeping(h, "main").Succeeds().Did(result.Pruned, "ConfigMap/no-lease")
}

func TestKeepListAsToolsPrintIt(t *testing.T) {
	h := harness.New(t)
	deployOne(h, "branch=main", "main")
	gcKeeping(h, "  \x1b[31mfork/HEAD\x1b[m -> fork/main\n  \x1b[31mfork/main\x1b[m\n").Succeeds()
	gcKeeping(h, "\xff\xfem\x00a\x00i\x00n\x00\r\x00\n\x00").Succeeds() // UTF-16, as PowerShell writes it
	gcKeeping(h, "dev\nfatal: early EOF\n").Fails("stdin:2", "fatal: early EOF")
	h.Present("ConfigMap/main")
}
