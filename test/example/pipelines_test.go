package example_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/slug"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/testcluster"
)

// trickyBranch is a name that git accepts, and that a careless script would run or take for a flag.
const trickyBranch = `-Fix/it's_"$(touch${IFS}ran)";&#2,a=b`

// event is something that happens in a repository whose default branch is main.
type event struct {
	kind   string // push, tag, open, close, merge or night
	branch string
	fork   bool
	number int // the pipeline's
}

// outcome is what a pipeline made of an event.
type outcome struct {
	jobs    map[string]*harness.Output // by their names without a prefix
	summary string
	url     string // of the environment
}

// pipeline runs the jobs that a CI system would start for an event.
type pipeline func(event) outcome

// holds evaluates the conditions that the pipelines have: comparisons and negations, joined by &&.
func holds(condition string, valueOf func(name string) string) bool {
	operand := func(word string) string {
		if strings.ContainsAny(word[:1], `'"`) {
			return word[1 : len(word)-1]
		}
		return valueOf(word)
	}
	return !slices.ContainsFunc(strings.Split(condition, "&&"), func(term string) bool {
		words := strings.Fields(term)
		if name, negated := strings.CutPrefix(words[0], "!"); negated {
			return valueOf(name) != ""
		}
		return (operand(words[0]) == operand(words[2])) != (words[1] == "==")
	})
}

// followBranches takes three branches through a pipeline. update is the kind of event that deploys one.
func followBranches(t *testing.T, h *harness.H, run pipeline, update string) {
	t.Helper()
	for _, args := range [][]string{
		{"init", "--initial-branch", "main"},
		{"-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "--message", "first"},
		{"update-ref", "refs/heads/" + trickyBranch, "HEAD"},
		{"update-ref", "refs/heads/closed", "HEAD"},
		{"remote", "add", "origin", h.Dir},
		{"checkout", "--detach"},
	} {
		h.StartProgram("git", args...).Wait().Succeeds()
	}
	name, err := slug.Make(trickyBranch, slug.DefaultMax)
	check.NoError(t, err)
	expect := func(e event, jobs ...string) outcome {
		t.Helper()
		got := run(e)
		for _, job := range jobs {
			if got.jobs[job] == nil {
				t.Fatalf("%+v started %v, and not %s", e, slices.Sorted(maps.Keys(got.jobs)), job)
			}
		}
		for job, output := range got.jobs {
			if output.Succeeds(); job != "diff" && !slices.Contains(jobs, job) {
				t.Fatalf("%+v started %s", e, job)
			}
		}
		return got
	}

	expect(event{kind: "push", branch: "main", number: 1}, "shared", "deploy")
	h.Present(append(objectsOf("main"), "ConfigMap/settings")...)
	main, shared := h.Snapshot("branch=main"), h.Snapshot("shared-resource=true")
	check.Equal(t, "the URL", expect(event{kind: update, branch: trickyBranch, number: 3}, "deploy").url, "http://"+name+".shop.example.com")
	h.Present(objectsOf(name)...)
	// The other two need only exist.
	for _, branch := range []string{"gone", "closed"} {
		h.Write("small.yaml", harness.ConfigMap(branch, "k=v").Labels("branch="+branch))
		h.Kdeploy("deploy", "--stack", "branch", "--branch", branch, "-f", "small.yaml").Succeeds()
	}
	stacks := h.Run("list", "-o", "json").Succeeds().Result().Stacks
	check.Equal(t, "the number of stacks: four branches and the shared one", len(stacks), 5)
	for _, stack := range stacks {
		check.Equal(t, "whether "+stack.Selector+" expires", !stack.Expires.IsZero(), stack.Selector != "branch=main" && stack.Selector != "shared-resource=true")
	}

	all := h.Snapshot("")
	edit(t, h, "deploy/branch/web.yaml.tmpl", "replicas: ", "replicas: 3 # ")
	older := run(event{kind: "open", branch: trickyBranch, number: 2})
	older.jobs["diff"].Succeeds("Deployment/main-web")
	if !strings.Contains(older.summary, "+  replicas: 3") {
		t.Errorf("the summary lacks the diff:\n%s", older.summary)
	}
	run(event{kind: update, branch: trickyBranch, number: 2}).jobs["deploy"].Fails("--sequence")
	for _, e := range []event{
		{kind: "tag", branch: "closed"}, {kind: "open", branch: "closed", fork: true}, {kind: "merge", branch: "closed", fork: true}, {kind: "close", branch: "main"},
	} {
		check.Equal(t, "the number of jobs for a tag, a fork or the default branch", len(run(e).jobs), 0)
	}
	all.Unchanged()

	expect(event{kind: "night", branch: "main"}, "gc")
	expect(event{kind: "close", branch: "closed"}, "destroy")
	all.Changed("deleted ConfigMap/closed", "deleted ConfigMap/gone")
	expect(event{kind: "merge", branch: trickyBranch}, "destroy")
	h.Absent(objectsOf(name)...)
	main.Unchanged()
	shared.Unchanged()
	if _, err := os.Stat(h.Path("ran")); err == nil {
		t.Error("the branch's name was run as a command")
	}
}

// linkBinary returns a folder that has kdeploy under that name.
func linkBinary(t *testing.T, h *harness.H) string {
	t.Helper()
	dir := t.TempDir()
	check.NoError(t, os.Symlink(h.Binary(), filepath.Join(dir, "kdeploy")))
	return dir
}

// sharedFirst orders jobs as GitLab's stages do. On GitHub the README has the shared stack deployed beforehand.
func sharedFirst[T any](jobs map[string]T) []string {
	names := slices.Sorted(maps.Keys(jobs))
	slices.Reverse(names)
	return names
}

func TestTheExampleHasThePipelinesThatInitWrites(t *testing.T) {
	h := newShop(t)
	for system, file := range map[string]string{"github": gitHubFile, "gitlab": gitLabFile} {
		example := read(t, h, file)
		h.Remove(file)
		h.Kdeploy("init", "--ci", system).Succeeds("Kept kdeploy.yaml", "Wrote "+file)
		if written := read(t, h, file); !strings.HasPrefix(example, written) {
			t.Errorf("examples/shop/%s should start with:\n%s", file, written)
		}
	}
}

func TestWorkflowsPassActionlint(t *testing.T) {
	h := harness.New(t)
	actionlint, err := testcluster.Find(t.Context(), testcluster.Actionlint)
	check.NoError(t, err)
	root, err := filepath.Abs("../..")
	check.NoError(t, err)
	h.StartProgram(actionlint, root+"/examples/shop/"+gitHubFile, root+"/.github/workflows/ci.yml", root+"/.github/workflows/release.yml").Wait().Succeeds()
}
