package destroy

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/slug"
)

var liveBranches = []string{"main", "feature/login", "fix#1", "deadbeef"}

func expectKept(t *testing.T, source, text string) {
	t.Helper()
	keep, err := ParseKeepList(text)
	if err != nil {
		t.Errorf("%s: %v in\n%s", source, err, text)
		return
	}
	for _, branch := range liveBranches {
		if value, _ := slug.Make(branch, slug.DefaultMax); !keep.Has(value) {
			t.Errorf("%s does not keep %s:\n%s", source, branch, text)
		}
	}
	if keep.Has("gone") {
		t.Errorf("%s keeps a branch that it does not list:\n%s", source, text)
	}
}

func TestKeepListsFromGit(t *testing.T) {
	dir := t.TempDir()
	git := func(args string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "git", strings.Fields("-c user.name=a -c user.email=a@example.com "+args)...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1", "COLUMNS=100"}
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("git %s: %v", args, err)
		}
		return string(output)
	}
	git("init -b main server")
	git("-C server commit --allow-empty -m gone:[x]")
	git("-C server tag -a v1 -m v1")
	for _, branch := range liveBranches[1:] {
		git("-C server branch " + branch)
	}
	git("-C server worktree add ../tree feature/login")
	for _, remote := range []string{"origin", "fork"} {
		git("clone -o " + remote + " server " + remote)
		git("-C " + remote + " checkout --detach")
		for _, listing := range []string{
			"branch -r", "branch -a", "branch -r -v", "branch -a -vv", "branch -r --column=always", "branch -a --column=always,dense",
			"branch -a --format=%(refname:short)", "branch -r -v --no-abbrev",
			"ls-remote " + remote, "ls-remote --heads " + remote, "ls-remote --symref " + remote, "show-ref",
			"for-each-ref", "for-each-ref --format=%(refname)", "for-each-ref --format=%(refname:short)", "for-each-ref --format=%(refname:lstrip=3) refs/remotes",
		} {
			for _, colour := range []string{"never", "always"} {
				expectKept(t, listing, git(fmt.Sprintf("-C %s -c color.ui=%s %s", remote, colour, listing)))
			}
		}
	}
	for _, listing := range []string{"branch", "branch -v", "branch -vv", "branch --column=always", "branch --column=always,dense"} {
		expectKept(t, listing, git("-C server -c color.ui=always "+listing))
	}
}

func TestKeepListsFromOtherTools(t *testing.T) {
	for source, text := range map[string]string{
		"jq -r, gh --jq":    "main\nfeature/login\nfix#1\ndeadbeef\n",
		"jq":                "\"main\"\n\"feature\\/login\"\n\"fix#1\"\n\"deadbeef\"\n",
		"jq -C":             "\x1b[1;39m[\x1b[0;32m\"main\"\x1b[0m,\"feature/login\",\"fix#1\",\"deadbeef\"]\x1b[0m",
		"pages of arrays":   "[\n  \"main\",\n  \"feature/login\"\n]\n[\"fix#1\",\"deadbeef\"][]",
		"jq @tsv":           "main\ttrue\nfeature/login\tfalse\nfix#1\tfalse\ndeadbeef\tfalse\n",
		"jq join":           "main,feature/login,fix#1,deadbeef\n",
		"PowerShell, twice": "\ufeffmain   \r\nfeature/login\r\n\r\n\ufefffix#1\r\ndeadbeef\r\n",
		"a person":          "# not gone\nmain # production\nfeature/login\rfix#1\ndeadbeef",
	} {
		expectKept(t, source, text)
	}
}

func TestLineThatIsNoBranchRefusesTheList(t *testing.T) {
	for _, line := range []string{
		"fatal: not a git repository", "fatal: unable to access 'https://ci:hunter2@example.com/': 403", "Please make sure you have the correct access rights",
		"gh: Not Found (HTTP 404)", "404 Not Found", "Bad credentials", "Unauthorized", "HTTP/2 502", "<html>", "<!DOCTYPE html>", "<no value>",
		`{"message":"Bad credentials"}`, `{"name":"dev"}`, `[{"name":"dev"}]`, "{", `  "name": "dev",`, "null", `"dev"`, "'dev'",
		"12\tFix it\tdev\tOPEN\t2026-01-01T00:00:00Z", "Showing 2 open merge requests on a/b. (Page 1)", "!1\ta/b!1\tFix\t(main) ← (dev)",
		"----", "----   ------", "name : dev", "@{name=dev}", "System.Object[]", "feature/very-lo...", "feature/very-lo…", "caf?", "dev\u200b",
	} {
		_, err := ParseKeepList("main\n" + line + "\nother\n")
		if found := problem.From(err); len(found) != 1 || found[0].Line != 2 || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want a refusal of line 2", line, err)
		}
	}
	for _, text := range []string{"[]", "null", `["main", null]`, `""`, `["main"]]`, "[\n  \"main\",\n", "* (HEAD detached at 1234567)\n", "HEAD\n", "# none\n"} {
		if keep, err := ParseKeepList(text); err == nil {
			t.Errorf("%q is read as %q", text, keep)
		}
	}
}

func TestFolderIsNotTakenForARemote(t *testing.T) {
	if keep, err := ParseKeepList("* main\n  team/login\n"); err != nil || keep.Has("login") {
		t.Errorf("the list is read as %q (error: %v)", keep, err)
	}
}

func TestKeepListsOfOtherShapes(t *testing.T) {
	for text, keeps := range map[string]bool{
		"origin/HEAD -> origin/main origin/main origin/login": true,
		"login 2026-01-02 03:04:05 +0000":                     true,
		"login\nfür":                                          true,
		"login\nf├╝r":                                         false,
		"login\nfÃ¼r":                                         false,
	} {
		if list, err := ParseKeepList(text); (err == nil) != keeps || keeps && !list.Has("login") {
			t.Errorf("%q gave %v, %v", text, list, err)
		}
	}
}
