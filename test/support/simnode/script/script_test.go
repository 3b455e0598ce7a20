package script

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestParse(t *testing.T) {
	got, err := Parse("log two words; sleep 1.5s\n\n  log \"a;\\tb\"\nunready;count 3; exit 7;")
	if err != nil {
		t.Fatal(err)
	}
	want := Script{
		{Verb: Log, Text: "two words"},
		{Verb: Sleep, Duration: 1500 * time.Millisecond},
		{Verb: Log, Text: "a;\tb"},
		{Verb: Unready},
		{Verb: Count, Number: 3},
		{Verb: Exit, Number: 7},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestParseNamesTheBadStep(t *testing.T) {
	for _, step := range []string{"dance", "exit", "exit 256", "sleep 2", "oom now", "count many"} {
		if _, err := Parse("log fine; " + step); err == nil || !strings.Contains(err.Error(), `"`+step+`"`) {
			t.Errorf("%s: got %v", step, err)
		}
	}
}

func TestShellPrintsTextAsItIs(t *testing.T) {
	script, err := Parse("log it's `pwd` $(pwd) $WHO \\n ${WHO} ${args}; count 2; exit 3; log unreached")
	if err != nil {
		t.Fatal(err)
	}
	sh := exec.Command("sh", "-c", script.Shell(true), "sh", "one", "two")
	sh.Env = append(sh.Environ(), "WHO=a  b")
	output, _ := sh.Output()
	if want := "it's `pwd` $(pwd) $WHO \\n a  b one two\n1\n2\n"; string(output) != want || sh.ProcessState.ExitCode() != 3 {
		t.Errorf("got %q and %s, want %q and exit status 3", output, sh.ProcessState, want)
	}
}
