package compatibility_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/sprig/v3"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

// expectAll fails for each released name that is missing now. The known names show that the released ones were found at all.
func expectAll(t *testing.T, what string, released, now []string, known ...string) {
	t.Helper()
	for _, name := range known {
		if !slices.Contains(released, name) {
			t.Fatalf("the release seems to lack the %s %s; it has %q", what, name, released)
		}
	}
	for _, name := range released {
		if !slices.Contains(now, name) {
			t.Errorf("the released %s %s is gone", what, name)
		}
	}
}

// completions are the words that the binary offers a shell after args.
func completions(h *harness.H, binary string, args ...string) (words []string) {
	for line := range strings.Lines(h.StartProgram(binary, append([]string{"__complete"}, args...)...).Wait().Succeeds().Stdout) {
		if word := strings.Fields(line)[0]; !strings.HasPrefix(word, ":") {
			words = append(words, word)
		}
	}
	return words
}

// matchesIn returns the first group of each match of pattern in a package's source.
func matchesIn(t *testing.T, dir, pattern string) (found []string) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		t.Fatal(err)
	}
	expression := regexp.MustCompile(pattern)
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "_test.go") }) {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range expression.FindAllSubmatch(text, -1) {
			found = append(found, string(match[1]))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

func TestReleasedCommandsAndFlagsRemain(t *testing.T) {
	h, released := harness.New(t), lastRelease(t)
	// Completion leaves out the hidden flags, so each of those is tried on each command.
	var hidden []string
	for _, names := range matchesIn(t, filepath.Join(released.Source, "internal", "cli"), `hide\(flags, (".*")\)`) {
		hidden = append(hidden, strings.Split(strings.ReplaceAll(names, `"`, ""), ", ")...)
	}
	commandLines := func(binary string) (lines []string) {
		for _, command := range completions(h, binary, "") {
			lines = append(lines, command)
			for _, flag := range completions(h, binary, command, "-") {
				lines = append(lines, command+" "+flag)
			}
			for _, flag := range hidden {
				if h.StartProgram(binary, command, "--"+flag+"=1", "--help").Wait().Code == 0 {
					lines = append(lines, command+" --"+flag)
				}
			}
		}
		if slices.Contains(lines, "list --template-dir") {
			t.Fatal("a flag that the command lacks passes for one that it has")
		}
		return lines
	}
	expectAll(t, "command line", commandLines(released.Binary), commandLines(h.Binary()), "gc", "deploy -f", "deploy --ttl", "run --skip-wait")
}

func TestReleasedTemplateFunctionsRemain(t *testing.T) {
	h, released := harness.New(t), lastRelease(t)
	candidates := slices.AppendSeq(matchesIn(t, filepath.Join(released.Source, "internal", "render"), `"([a-z][A-Za-z0-9]*)"`), maps.Keys(sprig.FuncMap()))
	for i, name := range candidates {
		h.WriteText(fmt.Sprintf("app/%d.yaml.tmpl", i), "{{ if false }}{{ "+name+" }}{{ end }}")
	}
	defined := func(binary string) []string {
		problems := h.StartProgram(binary, "validate", "-f", "app", "-o", "json").Wait().Fails().Result().Errors
		var names []string
		for i, name := range candidates {
			if !strings.Contains(problems.Error(), fmt.Sprintf("app/%d.yaml.tmpl", i)) {
				names = append(names, name)
			}
		}
		if slices.Contains(names, "env") {
			t.Fatal("a function that is withheld passes for one that is defined")
		}
		return names
	}
	expectAll(t, "template function", defined(released.Binary), defined(h.Binary()), "slug", "stackLabels", "partial", "b64enc")
}

func TestReleasedAnnotationsRemain(t *testing.T) {
	h, released := harness.New(t), lastRelease(t)
	names := matchesIn(t, filepath.Join(released.Source, "internal", "stack"), `Setting = "([a-z-]+)"`)
	annotated := harness.ConfigMap("annotated").Annotations("kdeploy/never-released=x")
	for _, name := range names {
		annotated.Annotations("kdeploy/" + name + "=x")
	}
	h.Write("app.yaml", annotated)
	out := h.Kdeploy("validate", "-f", "app.yaml").Has(`"kdeploy/never-released" means nothing`)
	known := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.Contains(out.Stderr, name+`" means nothing`) })
	expectAll(t, "annotation", names, known, "lifecycle", "predeployed")
}

func TestReleasedJSONFieldsRemain(t *testing.T) {
	t.Parallel()
	program, err := filepath.Abs("testdata/jsonfields/main.go")
	if err != nil {
		t.Fatal(err)
	}
	// Go lets a program import internal packages only from inside their module.
	inRelease := filepath.Join(lastRelease(t).Source, "jsonfields.go")
	overlay := filepath.Join(t.TempDir(), "overlay.json")
	if err := os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace": {%q: %q}}`, inRelease, program), 0o644); err != nil {
		t.Fatal(err)
	}
	fields := func(file string) []string {
		cmd := exec.CommandContext(t.Context(), "go", "run", "-trimpath", "-overlay", overlay, file)
		cmd.Dir, cmd.Env = filepath.Dir(file), append(os.Environ(), "CGO_ENABLED=0") // as make builds, to share its cache
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, output)
		}
		return strings.Fields(string(output))
	}
	expectAll(t, "JSON field", fields(inRelease), fields(program), ".result:string", ".resources[].logs[].lines[]:string", ".errors:always-present")
}
