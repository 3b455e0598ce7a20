package cli

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
)

var update = flag.Bool("update", false, "write the command reference again")

const referencePath = "../../docs/commands.md"

const referenceIntroduction = `# Commands

This page is the program's own help; ` + "`make docs`" + ` writes it.

- A flag shown with ` + "`...`" + ` may be repeated, and takes the words after it: ` + "`-f a b`" + `. Put NAMESPACE and CONTEXT first:
  a command line in which such a word could be either of them is refused, with both ways to write it.
- A switch can be turned round: ` + "`--prune`, `--no-adopt`, `--adopt=false`" + `.
- A duration is ` + "`90s`, `1h30m`, `7d` or ISO 8601 (`PT1H`)" + `.
- Progress and errors go to stderr, results to stdout. ` + "`NO_COLOR`" + ` turns colour off.
- Installed as ` + "`kubectl-kdeploy`, the program also answers to `kubectl kdeploy`" + `.
`

func ownCommands() []*cobra.Command {
	cobra.EnableCommandSorting = false
	return (&app{}).rootCommand("kdeploy").Commands()
}

func TestCommandReference(t *testing.T) {
	var page strings.Builder
	page.WriteString(referenceIntroduction)
	connection := ""
	for _, cmd := range ownCommands() {
		own, shared, connects := strings.Cut(help(cmd), "\nConnection flags, as in kubectl:\n")
		if fmt.Fprintf(&page, "\n## %s\n\n```text\n%s```\n", cmd.Name(), own); connects {
			connection = shared
		}
	}
	fmt.Fprintf(&page, "\n## Connection flags\n\nEvery command that uses a cluster takes kubectl's.\n\n```text\n%s```\n", connection)
	if *update {
		if err := os.WriteFile(referencePath, []byte(page.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	written, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(written), page.String()); diff != "" {
		t.Errorf("the reference is out of date; run `make docs` (-written +help):\n%s", diff)
	}
}

func TestEveryCommandHasExamplesWithFlagsThatExist(t *testing.T) {
	flagWord := regexp.MustCompile(`\s(--?[a-zA-Z][a-z-]*)`)
	notOurs := regexp.MustCompile(`'[^']*'|(?m)^\s*(#|git ).*$`)
	for _, cmd := range ownCommands() {
		if cmd.Short == "" || !strings.Contains(cmd.Example, "kdeploy "+cmd.Name()) {
			t.Errorf("%s lacks a summary or an example", cmd.Name())
		}
		for _, match := range flagWord.FindAllStringSubmatch(notOurs.ReplaceAllString(cmd.Example, ""), -1) {
			if found, _, _, _ := lookupFlag(cmd.Flags(), match[1]); found == nil || found.Hidden {
				t.Errorf("an example of %s uses %s, which its help does not list", cmd.Name(), match[1])
			}
		}
	}
}

func TestFlagsFromBeforeKraneOneAreHidden(t *testing.T) {
	deploy := ownCommands()[0]
	for _, name := range []string{"template-dir", "max-watch-seconds", "skip-wait", "allow-protected-ns", "stdin"} {
		if deploy.Flags().Lookup(name) == nil || strings.Contains(help(deploy), "--"+name) {
			t.Errorf("--%s should work and stay out of the help", name)
		}
	}
}
