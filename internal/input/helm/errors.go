package helm

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/kdeploy/kdeploy/internal/problem"
)

// harmless matches those messages of text/template that quote the template, and never a value.
const harmless = `^(nil pointer evaluating .*|can't evaluate field .*|wrong type for value; expected .*|invalid value; expected .*|` +
	`wrong number of args for .*|can't give argument to non-function .*|template "[^"]*" not defined|exceeded maximum template depth|` +
	`range can't iterate|error calling \w+: (?:incompatible types for comparison|invalid type for comparison|index of untyped nil|len of nil pointer)|error calling \w+)`

// explainTemplate words the engine's error, at the innermost template that it names.
func (r *release) explainTemplate(err error) problem.Problem {
	at := func(name, line, cause, remedy string) problem.Problem {
		place := r.placeOfTemplate(name)
		place.Line, _ = strconv.Atoi(line)
		return place.Problem(cause, remedy)
	}
	const details = "check the values that this line uses; `helm template` gives its own message, which can quote them"
	message := err.Error()
	// The first is a `required` or a `fail`, in the chart's own words.
	if found := regexp.MustCompile(`(?s)^(execution|parse) error at \((.*?):(\d+)(?::\d+)?\): (.*)`).FindStringSubmatch(message); found != nil {
		remedy := "set the value with --values or --set"
		if found[1] == "parse" {
			remedy = "correct the template"
		}
		return at(found[2], found[3], strings.Join(strings.Fields(found[4]), " "), remedy)
	}
	// What tpl renders is a value, and all that follows quotes it.
	if before, _, found := strings.Cut(message, "error calling tpl"); found {
		message = before + "error calling tpl"
	}
	calls := regexp.MustCompile(`([^\s"]+):(\d+):\d+:?\s+executing "[^"]*" at <(.*?)>:\s+`).FindAllStringSubmatchIndex(message, -1)
	if calls == nil {
		return r.place("").Problem("the chart cannot be rendered", "`helm template` gives its own message, which can quote values")
	}
	last := calls[len(calls)-1]
	name, line, expression, rest := message[last[2]:last[3]], message[last[4]:last[5]], message[last[6]:last[7]], message[last[1]:]
	if missing := regexp.MustCompile(`no template ("[^"]*")`).FindStringSubmatch(rest); missing != nil {
		return at(name, line, "the template "+missing[1]+" is not defined", "check its name, and that the chart's dependencies are in charts/")
	}
	if strings.Contains(rest, "nested reference name") {
		return at(name, line, "templates are nested deeper than the limit of 1,000", "look for one that includes itself")
	}
	return at(name, line, strings.TrimSuffix(expression+" fails: "+regexp.MustCompile(harmless).FindString(rest), ": "), details)
}

// placedAs gives cause the file and line of where.
func placedAs(where problem.Problem, cause error) problem.List {
	problems := problem.From(cause)
	for i := range problems {
		problems[i].File, problems[i].Line = where.File, where.Line
	}
	return problems
}
