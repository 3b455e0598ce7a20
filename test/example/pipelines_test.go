package example_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/internal/slug"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

// trickyBranch is a name that git accepts, and that a careless script would run or take for a flag.
const trickyBranch = `-Fix/it's_"$(touch${IFS}ran)";&#2`

// pipeline runs the shell steps of one of the CI files' jobs, for a branch.
type pipeline func(job, branch string) *harness.Output

// followBranches takes three branches through a pipeline's jobs, of which deployMain deploys the default one.
func followBranches(t *testing.T, h *harness.H, run pipeline, deployMain string) {
	t.Helper()
	for _, args := range [][]string{
		{"init", "--initial-branch", "main"},
		{"-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "--message", "first"},
		{"update-ref", "refs/heads/" + trickyBranch, "HEAD"},
		{"remote", "add", "origin", h.Dir},
	} {
		h.StartProgram("git", args...).Wait().Succeeds()
	}
	name, err := slug.Make(trickyBranch, slug.DefaultMax)
	check.NoError(t, err)

	run(deployMain, "main").Succeeds()
	h.Present(append(objectsOf("main"), "ConfigMap/settings")...)
	main, shared := h.Snapshot("branch=main"), h.Snapshot("shared-resource=true")
	run("deploy", trickyBranch).Succeeds()
	run("deploy", "gone").Succeeds()
	h.Present(slices.Concat(objectsOf(name), objectsOf("gone"))...)
	expires := map[string]bool{}
	for _, stack := range h.Run("list", "-o", "json").Succeeds().Result().Stacks {
		expires[stack.Selector] = !stack.Expires.IsZero()
	}
	want := map[string]bool{"shared-resource=true": false, "branch=main": false, "branch=gone": true, "branch=" + name: true}
	if !maps.Equal(expires, want) {
		t.Errorf("the stacks that expire are %v, want %v", expires, want)
	}

	edit(t, h, "deploy/branch/web.yaml.tmpl", "default 2", "default 3")
	edit(t, h, "deploy/shared/settings.yaml", "EUR", "CHF")
	run("diff", trickyBranch).Succeeds("Deployment/main-web", "+  replicas: 3")

	run("gc", "main").Succeeds()
	h.Absent(objectsOf("gone")...)
	h.Present(objectsOf(name)...)

	run("destroy", trickyBranch).Succeeds()
	h.Absent(objectsOf(name)...)
	main.Unchanged()
	shared.Unchanged()
	if _, err := os.Stat(h.Path("ran")); err == nil {
		t.Error("the branch's name was run as a command")
	}
}

// expectBothDiffs looks in the diff job's summaries for the edits that followBranches makes.
func expectBothDiffs(t *testing.T, summaries string) {
	t.Helper()
	for _, change := range []string{"+  CURRENCY: CHF", "+  replicas: 3"} {
		if !strings.Contains(summaries, change) {
			t.Errorf("the summaries lack %q:\n%s", change, summaries)
		}
	}
}

// inNamespace points a script at the test's namespace.
func inNamespace(h *harness.H, script string) string {
	return strings.ReplaceAll(script, " staging ", " "+h.Namespace+" ")
}

// linkBinary returns a folder that has kdeploy under that name.
func linkBinary(t *testing.T, h *harness.H) string {
	t.Helper()
	dir := t.TempDir()
	check.NoError(t, os.Symlink(h.Binary(), filepath.Join(dir, "kdeploy")))
	return dir
}

func TestGitLabPipeline(t *testing.T) {
	h := asCI(t, newShop(t))
	var jobs map[string]struct {
		Script    []string
		Artifacts struct{ Paths []string }
	}
	check.NoError(t, yaml.Unmarshal([]byte(read(t, h, ".gitlab-ci.yml")), &jobs))
	runner := h.WithEnv("PATH="+linkBinary(t, h)+":"+os.Getenv("PATH"),
		"CI_COMMIT_SHA=abc123", "CI_DEFAULT_BRANCH=main", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main", "CI_REPOSITORY_URL="+h.Dir)

	followBranches(t, h, func(job, branch string) *harness.Output {
		script := inNamespace(h, strings.Join(jobs[job].Script, "\n"))
		return runner.WithEnv("CI_COMMIT_REF_NAME="+branch).StartProgram("sh", "-euc", script).Wait()
	}, "deploy-default")
	var summaries strings.Builder
	for _, name := range jobs["diff"].Artifacts.Paths {
		summaries.WriteString(read(t, h, name))
	}
	expectBothDiffs(t, summaries.String())
}
