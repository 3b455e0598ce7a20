// Package layout_test keeps the packages' dependencies pointing one way, as docs/contributing.md describes them.
package layout_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const internal = "github.com/kdeploy/kdeploy/internal/"

func TestPackagesDependOneWay(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, internal+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	// What each package must not depend on, by the start of its path.
	forbidden := map[string][]string{
		"kube":     {"cluster", "stack"},
		"input":    {"cluster", "rollout"},
		"validate": {"cluster", "rollout"},
		"apply":    {"rollout", "plan"},
		"prune":    {"rollout", "apply"},
		"plan":     {"rollout", "deploy"},
		"deploy":   {"command"},
	}
	for line := range strings.Lines(string(output)) {
		paths := strings.Fields(line)
		name := strings.TrimPrefix(paths[0], internal)
		prefixes := forbidden[name]
		delete(forbidden, name)
		if name != "cli" {
			prefixes = append(prefixes, "command/", "report")
		}
		for _, dependency := range paths[1:] {
			if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(dependency, internal+prefix) }) {
				t.Errorf("%s depends on %s", name, strings.TrimPrefix(dependency, internal))
			}
		}
	}
	if len(forbidden) > 0 {
		t.Errorf("there are rules for packages that do not exist: %v", forbidden)
	}
}
