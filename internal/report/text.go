package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kdeploy/kdeploy/internal/result"
)

const (
	// mostRows is how many objects get a line each while the result still fits one screen.
	mostRows = 18
	// mostLinesPerGroup bounds a group of names beyond that.
	mostLinesPerGroup = 3
)

// Text prints a finished result for people. Errors go to Err, and the verdict is the last line.
func (r *Reporter) Text(res *result.Result) {
	if res.Refused {
		r.Problems(res)
		return
	}
	if !r.lastLine.IsZero() {
		r.Err.print("\n")
	}
	page := &page{Stream: r.Out}
	page.body(res)
	r.Out.print(page.String())
	r.Err.print(problemsText(r.Err, res))
	if verdict := verdictLine(r.Out, res, r.timings.total()); verdict != "" {
		r.Out.print(verdict + "\n")
	}
}

// Problems prints only what went wrong, and the verdict, on Err.
func (r *Reporter) Problems(res *result.Result) {
	if res.Outcome != result.Success {
		r.Err.print(problemsText(r.Err, res) + verdictLine(r.Err, res, r.timings.total()) + "\n")
	}
}

// Errors prints the errors of a command that has no result to show.
func (r *Reporter) Errors(res *result.Result) { r.Err.print(problemsText(r.Err, res)) }

// Ask shows what a command is about to remove, and the question whether it may.
func (r *Reporter) Ask(preview *result.Result, question string) {
	shown := r.scrub().result(preview)
	shown.DryRun = true
	page := &page{Stream: r.Err}
	page.linef("Nothing has been deleted yet. This is the plan:")
	page.body(shown)
	r.Err.print(page.String() + name(question))
}

func problemsText(s Stream, res *result.Result) string {
	var text strings.Builder
	for _, p := range res.Errors {
		fmt.Fprintf(&text, "%s %s\n", s.paint(bad, "error:"), p.Headline())
		if p.Remedy != "" {
			fmt.Fprintf(&text, "  %s %s\n", s.paint(faint, "fix:"), p.Remedy)
		}
	}
	return text.String()
}

// page collects the text of a result.
type page struct {
	Stream
	strings.Builder
	rows int // lines spent on objects so far
}

func (p *page) linef(format string, args ...any) { _, _ = fmt.Fprintf(p, format+"\n", args...) }

func (p *page) body(res *result.Result) {
	switch res.Command {
	case "list":
		p.stackTable(res)
		return
	case "gc":
		for _, stack := range res.Stacks {
			p.linef("%s", p.paint(strong, withReason(stackTitle(stack), stack.Message)))
			p.resources(stack.Resources, res.DryRun)
		}
		return
	case "validate":
		return
	case "status":
		p.stackFacts(res)
	case "diff":
		for _, resource := range res.Resources {
			p.diff(resource.Diff)
		}
	}
	// A dry run exists to be read in full, and so do status and label.
	p.resources(res.Resources, res.DryRun || res.Command == "status" || res.Command == "label")
	for _, address := range res.Addresses {
		p.linef("%s%s", p.word("address"), address)
	}
	if !res.Expires.IsZero() {
		p.linef("%s%s (%s)", p.word("expires"), res.Expires.Format(time.RFC3339), timeLeft(res.Expires))
	}
	for _, resource := range res.Resources {
		p.diagnosis(resource)
	}
}

func (p *page) diff(diff string) {
	for line := range strings.Lines(diff) {
		t := map[byte]tone{'+': good, '-': bad, '@': faint}[line[0]]
		if strings.HasPrefix(line, "+++ ") || strings.HasPrefix(line, "--- ") {
			t = strong
		}
		p.linef("%s", p.paint(t, strings.TrimSuffix(line, "\n")))
	}
	if diff != "" {
		p.linef("")
	}
}

// heading is the word under which a resource is listed: what was done to it, else how it is.
func heading(resource result.Resource) string {
	if resource.Action == "" {
		return string(resource.Status)
	}
	return string(resource.Action)
}

var headingOrder = []string{"created", "configured", "replaced", "restarted", "unchanged", "pruned", "kept", "skipped", "ready", "waiting", "timeout", "failed", ""}

func sortedByHeading(resources []result.Resource) []result.Resource {
	return slices.SortedStableFunc(slices.Values(resources), func(a, b result.Resource) int {
		return slices.Index(headingOrder, heading(a)) - slices.Index(headingOrder, heading(b))
	})
}

func (p *page) resources(resources []result.Resource, inFull bool) {
	resources = sortedByHeading(resources)
	width := 0
	for _, resource := range resources {
		width = max(width, min(len(resource.String()), 44))
	}
	for len(resources) > 0 {
		first := resources[0]
		size := len(resources)
		if next := slices.IndexFunc(resources, func(r result.Resource) bool { return heading(r) != heading(first) }); next >= 0 {
			size = next
		}
		group := resources[:size]
		resources = resources[size:]
		if fits := size <= mostRows/4 || p.rows+size+len(resources) <= mostRows; fits || inFull && first.Action != result.Unchanged || first.Labels != nil {
			for _, resource := range group {
				p.row(resource, width)
			}
		} else {
			p.condensed(group)
		}
	}
}

func (p *page) row(resource result.Resource, width int) {
	lead := ""
	if heading(resource) != "" {
		lead = p.word(heading(resource))
	}
	p.rows++
	p.linef("%s", strings.TrimRight(fmt.Sprintf("%s%-*s  %s", lead, width, resource.String(), p.detail(resource)), " "))
}

func (p *page) detail(resource result.Resource) string {
	if labels := labelsText(resource); labels != "" {
		return strings.TrimSuffix(labels+"; "+resource.Message, "; ")
	}
	if unhealthy(resource) && resource.Action != "" {
		return p.paint(bad, statusWords[resource.Status])
	}
	return p.paint(faint, resource.Message)
}

// condensed names a group's objects on a few lines, apart for each reason to keep or skip them.
func (p *page) condensed(group []result.Resource) {
	var reasons []string
	names := map[string][]string{}
	for _, resource := range group {
		reason := ""
		if resource.Action == result.Kept || resource.Action == result.Skipped {
			reason = resource.Message
		}
		if names[reason] == nil {
			reasons = append(reasons, reason)
		}
		names[reason] = append(names[reason], resource.String())
	}
	width, _ := p.size()
	for _, reason := range reasons {
		lines := wrapNames(names[reason], width-wordWidth-2)
		if reason != "" {
			lines = append(lines, p.paint(faint, "because "+reason))
		}
		p.rows += len(lines)
		p.linef("%s%s", p.word(heading(group[0])), strings.Join(lines, "\n"+p.word("")))
	}
}

func wrapNames(names []string, width int) []string {
	lines := []string{names[0]}
	for i, each := range names[1:] {
		switch last := &lines[len(lines)-1]; {
		case len(*last)+len(", ")+len(each) < width-len(" and 9999 more"):
			*last += ", " + each
		case len(lines) == mostLinesPerGroup:
			*last += fmt.Sprintf(" and %d more", len(names)-1-i)
			return lines
		default:
			*last += ","
			lines = append(lines, each)
		}
	}
	return lines
}
