package example_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

type step struct {
	Run string
	Env map[string]string
}

var expression = regexp.MustCompile(`\$\{\{ (.*?) \}\}`)

// variables fills in the expressions of env blocks, as NAME=value.
func variables(t *testing.T, values map[string]string, blocks ...map[string]string) (pairs []string) {
	t.Helper()
	for _, block := range blocks {
		for name, text := range block {
			pairs = append(pairs, name+"="+expression.ReplaceAllStringFunc(text, func(match string) string {
				value, known := values[expression.FindStringSubmatch(match)[1]]
				if !known {
					t.Fatalf("the test has no value for %s", match)
				}
				return value
			}))
		}
	}
	return pairs
}

func runStep(t *testing.T, h *harness.H, s step, values map[string]string) *harness.Output {
	t.Helper()
	if expression.MatchString(s.Run) {
		t.Fatalf("an expression is pasted into a script:\n%s", s.Run)
	}
	return h.WithEnv(variables(t, values, s.Env)...).StartProgram("bash", "-euc", inNamespace(h, s.Run)).Wait()
}

// setUp runs the action that installs kdeploy, and returns the runner as later steps find it.
func setUp(t *testing.T, h *harness.H, inputs map[string]string) (*harness.H, *harness.Output) {
	t.Helper()
	var action struct{ Runs struct{ Steps []step } }
	check.NoError(t, yaml.Unmarshal([]byte(read(t, h, ".github/actions/kdeploy/action.yml")), &action))
	h.WriteText("github-path", "")
	h.WriteText("github-env", "")
	runner := h.WithEnv("KUBECONFIG=", "RUNNER_TEMP="+t.TempDir(), "GITHUB_ACTIONS=true",
		"GITHUB_PATH="+h.Path("github-path"), "GITHUB_ENV="+h.Path("github-env"), "GITHUB_STEP_SUMMARY="+h.Path("summary.md"))
	output := runStep(t, runner, action.Runs.Steps[0], inputs)
	path := "PATH=" + strings.Join(append(strings.Fields(read(t, h, "github-path")), os.Getenv("PATH")), ":")
	return runner.WithEnv(append(strings.Fields(read(t, h, "github-env")), path)...), output
}

// actionInputs offer an archive that is laid out as those of make dist, and links to the binary under test.
func actionInputs(t *testing.T, h *harness.H) map[string]string {
	t.Helper()
	dir := linkBinary(t, h)
	h.StartProgram("tar", "-C", filepath.Dir(dir), "-czf", "kdeploy.tar.gz", filepath.Base(dir)).Wait().Succeeds()
	kubeconfig, err := os.ReadFile(h.Kubeconfig)
	check.NoError(t, err)
	return map[string]string{
		"inputs.url":        "file://" + h.Path("kdeploy.tar.gz"),
		"inputs.sha256":     fmt.Sprintf("%x", sha256.Sum256([]byte(read(t, h, "kdeploy.tar.gz")))),
		"inputs.kubeconfig": string(kubeconfig),
	}
}

func TestGitHubWorkflow(t *testing.T) {
	h := asCI(t, newShop(t))
	var workflow struct {
		Env  map[string]string
		Jobs map[string]struct{ Steps []step }
	}
	check.NoError(t, yaml.Unmarshal([]byte(read(t, h, ".github/workflows/staging.yml")), &workflow))
	runner, installed := setUp(t, h, actionInputs(t, h))
	installed.Succeeds()

	summaries := map[string]string{}
	followBranches(t, h, func(job, branch string) *harness.Output {
		values := map[string]string{
			"github.head_ref || github.ref_name":               branch,
			"github.base_ref":                                  "main",
			"github.event.repository.default_branch":           "main",
			"github.event.pull_request.head.sha || github.sha": "abc123",
		}
		var output *harness.Output
		summaries[job] = ""
		for _, s := range workflow.Jobs[job].Steps {
			if s.Run == "" {
				continue
			}
			if output != nil {
				output.Succeeds()
			}
			h.WriteText("summary.md", "") // each step has its own
			output = runStep(t, runner.WithEnv(variables(t, values, workflow.Env)...), s, values)
			summary := read(t, h, "summary.md")
			if summary == "" {
				t.Errorf("a step of job %s wrote no summary: %s", job, output)
			}
			summaries[job] += summary
		}
		if output == nil {
			t.Fatalf("job %s has no script", job)
		}
		return output
	}, "deploy")
	expectBothDiffs(t, summaries["diff"])
}

func TestGitHubInstallsNoArchiveWithAnotherChecksum(t *testing.T) {
	h := newShop(t)
	inputs := actionInputs(t, h)
	inputs["inputs.sha256"] = strings.Repeat("0", 64)
	_, installed := setUp(t, h, inputs)
	installed.Fails("FAILED")
	if path := read(t, h, "github-path"); path != "" {
		t.Errorf("%s was put on PATH", path)
	}
}
