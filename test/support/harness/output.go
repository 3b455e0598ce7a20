package harness

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
)

// Output is what a program did. Its expectations chain, and print all of it when they fail.
type Output struct {
	Code           int // -1 if a signal ended it
	Stdout, Stderr string

	t       testing.TB
	command string
}

func (o *Output) String() string {
	return fmt.Sprintf("$ %s\nexit code %d\n--- stdout\n%s--- stderr\n%s", o.command, o.Code, o.Stdout, o.Stderr)
}

func (o *Output) fail(problem string) {
	o.t.Helper()
	o.t.Fatalf("the command %s\n%s", problem, o)
}

// Exits expects an exit code.
func (o *Output) Exits(code int) *Output {
	o.t.Helper()
	if o.Code != code {
		o.fail(fmt.Sprintf("should have exited with %d", code))
	}
	return o
}

// Succeeds expects exit code 0, and then each of the texts.
func (o *Output) Succeeds(texts ...string) *Output {
	o.t.Helper()
	return o.Exits(0).hasEach(texts)
}

// Fails expects exit code 1, and then each of the texts.
func (o *Output) Fails(texts ...string) *Output {
	o.t.Helper()
	return o.Exits(1).hasEach(texts)
}

// TimesOut expects exit code 70, and then each of the texts.
func (o *Output) TimesOut(texts ...string) *Output {
	o.t.Helper()
	return o.Exits(70).hasEach(texts)
}

func (o *Output) has(text string) bool {
	return strings.Contains(o.Stdout, text) || strings.Contains(o.Stderr, text)
}

// Has expects each of the texts on stdout or stderr.
func (o *Output) Has(texts ...string) *Output {
	o.t.Helper()
	needSome(o.t, "Has", texts)
	return o.hasEach(texts)
}

func (o *Output) hasEach(texts []string) *Output {
	o.t.Helper()
	for _, text := range texts {
		if text == "" {
			o.t.Fatal("an empty text is in any output, so it checks nothing")
		}
		if !o.has(text) {
			o.fail(fmt.Sprintf("should have printed %q", text))
		}
	}
	return o
}

// Lacks expects none of the texts, on either stream.
func (o *Output) Lacks(texts ...string) *Output {
	o.t.Helper()
	needSome(o.t, "Lacks", texts)
	for _, text := range texts {
		if o.has(text) {
			o.fail(fmt.Sprintf("should not have printed %q", text))
		}
	}
	return o
}

// Matches expects a regular expression, in which ^ and $ bound lines, to match stdout or stderr.
func (o *Output) Matches(pattern string) *Output {
	o.t.Helper()
	if expression := regexp.MustCompile("(?m)" + pattern); !expression.MatchString(o.Stdout) && !expression.MatchString(o.Stderr) {
		o.fail("should have printed a match for " + pattern)
	}
	return o
}

// Prints expects stdout to be exactly text.
func (o *Output) Prints(text string) *Output {
	o.t.Helper()
	if o.Stdout != text {
		o.fail(fmt.Sprintf("should have printed exactly %q on stdout", text))
	}
	return o
}

// Result decodes the one document that -o json prints.
func (o *Output) Result() result.Result {
	o.t.Helper()
	var decoded result.Result
	if err := json.Unmarshal([]byte(o.Stdout), &decoded); err != nil {
		o.fail("should have printed one JSON result: " + err.Error())
	}
	return decoded
}

// Resource is the JSON result's entry for "Kind/name".
func (o *Output) Resource(ref string) result.Resource {
	o.t.Helper()
	resources := o.Result().Resources
	i := slices.IndexFunc(resources, func(each result.Resource) bool { return each.String() == ref })
	if i < 0 {
		o.fail("should have reported on " + ref)
	}
	return resources[i]
}

// Did expects the JSON result to give this action to exactly these "Kind/name" objects.
func (o *Output) Did(action result.Action, refs ...string) *Output {
	o.t.Helper()
	var got []string
	for _, each := range o.Result().Resources {
		if each.Action == action {
			got = append(got, each.String())
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(refs))) {
		o.fail(fmt.Sprintf("should have reported %v as %s, not %v", refs, action, got))
	}
	return o
}
