package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/kdeploy/kdeploy/internal/result"
)

const (
	// markdownLimit fits a pull-request comment. It is counted in bytes, of which a character has at least one.
	markdownLimit = 65000
	// No section may crowd the others out.
	sectionLimit = 20000
	longestLine  = 1000
	cutNote      = "\n_Cut to fit._\n"
)

// Markdown is a finished result for a pull-request comment or a job summary.
// Text that is not ours appears only as code, where it can neither link, mention nor format.
func Markdown(res *result.Result) string {
	doc := &document{}
	doc.headline(res)
	doc.section(sectionLimit, func(s *document) { s.failures(res) })
	doc.section(sectionLimit/10, func(s *document) { s.list("Addresses", res.Addresses, address) })
	doc.section(sectionLimit/4, func(s *document) { s.list("Warnings", res.Warnings, code) })
	doc.section(sectionLimit/4, func(s *document) { s.stacks(res) })
	doc.section(sectionLimit, func(s *document) { s.changes(res) })
	doc.section(markdownLimit, func(s *document) { s.diffs(res) })
	return doc.String()
}

// document is Markdown that takes whole pieces for as long as they fit.
type document struct {
	strings.Builder
	room int
	cut  bool
}

func (d *document) add(piece string) {
	if d.cut = d.cut || d.Len()+len(piece) > d.room; !d.cut {
		d.WriteString(piece)
	}
}

func (d *document) section(limit int, write func(*document)) {
	s := &document{room: min(limit, markdownLimit-d.Len()) - len(cutNote)}
	write(s)
	d.WriteString(s.String())
	if s.cut && s.room >= 0 {
		d.WriteString(cutNote)
	}
}

func (d *document) headline(res *result.Result) {
	icon := map[result.Outcome]string{result.Success: "✅", result.Failure: "❌", result.Timeout: "⏱️"}[res.Outcome]
	_, _ = fmt.Fprintf(d, "### %s kdeploy %s: %s\n\n", icon, res.Command, strings.ToLower(outcomeWords[res.Outcome]))
	var facts []string
	if res.Selector != "" {
		facts = append(facts, "Stack "+code(res.Selector))
	}
	if res.Namespace != "" {
		facts = append(facts, "Namespace "+code(res.Namespace))
	}
	if res.DryRun && !res.Refused {
		facts = append(facts, forecast(res))
	} else if phrase := tally(res); phrase != "" {
		facts = append(facts, phrase)
	}
	if !res.Expires.IsZero() {
		facts = append(facts, "Expires "+res.Expires.Format(time.RFC3339))
	}
	d.WriteString(strings.Join(facts, " · ") + "\n")
}

func (d *document) failures(res *result.Result) {
	var problems []string
	for _, p := range res.Errors {
		problems = append(problems, p.Error())
	}
	d.list("Problems", problems, code)
	for _, resource := range res.Resources {
		if unhealthy(resource) {
			d.block("\n"+code(diagnosisHeadline(resource))+"\n\n", "text", evidence(resource), "")
		}
	}
}

func (d *document) list(title string, items []string, format func(string) string) {
	if len(items) > 0 {
		d.add("\n**" + title + "**\n\n")
	}
	for _, item := range items {
		d.add("- " + format(item) + "\n")
	}
}

func (d *document) stacks(res *result.Result) {
	if res.Command == "list" && len(res.Stacks) > 0 {
		d.table(stackRows(res))
	} else if res.Command == "gc" {
		var stacks []string
		for _, stack := range res.Stacks {
			stacks = append(stacks, withReason(string(stack.Action)+" "+stackTitle(stack), stack.Message))
		}
		d.list("Stacks", stacks, code)
	}
}

func (d *document) changes(res *result.Result) {
	rows := [][]string{{"Object", "Outcome", "Detail"}}
	for _, resource := range sortedByHeading(res.Resources) {
		if resource.Action != result.Unchanged || unhealthy(resource) {
			rows = append(rows, []string{resource.String(), heading(resource), cmp.Or(labelsText(resource), resource.Message)})
		}
	}
	if len(rows) > 1 {
		d.table(rows)
	}
}

func (d *document) table(rows [][]string) {
	d.add("\n| " + strings.Join(rows[0], " | ") + " |\n|" + strings.Repeat(" --- |", len(rows[0])) + "\n")
	for _, row := range rows[1:] {
		// A table is split at its bars before any code span is read.
		cells := mapped(row, func(cell string) string { return strings.ReplaceAll(code(cell), "|", "¦") })
		d.add("| " + strings.Join(cells, " | ") + " |\n")
	}
}

func (d *document) diffs(res *result.Result) {
	var lines []string
	for _, resource := range res.Resources {
		for line := range strings.Lines(resource.Diff) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	if len(lines) > 0 {
		d.block("\n<details><summary>Diff</summary>\n\n", "diff", lines, "\n</details>\n")
	}
}

// block adds lines as a code block between before and after. If it is cut, it is still closed.
func (d *document) block(before, language string, lines []string, after string) {
	if len(lines) == 0 {
		d.add(before + after)
		return
	}
	lines = mapped(lines, shorten)
	fence := backticks(strings.Join(lines, "\n"), 3)
	closing := fence + "\n" + after
	d.room -= len(closing)
	defer func() { d.room += len(closing) }()
	if d.add(before + fence + language + "\n"); d.cut {
		return
	}
	for _, line := range lines {
		d.add(line + "\n")
	}
	d.WriteString(closing)
}

func shorten(line string) string {
	if len(line) <= longestLine {
		return line
	}
	return strings.ToValidUTF8(line[:longestLine], "") + "…"
}

// backticks is a run of them, longer than any in text.
func backticks(text string, least int) string {
	run := 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

func code(text string) string {
	if text = shorten(text); strings.TrimSpace(text) == "" {
		return ""
	}
	fence := backticks(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// address is a link if it is a plain web address.
func address(text string) string {
	isWeb := strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://")
	if !isWeb || strings.ContainsAny(text, "<>*` \t") || len(text) > longestLine {
		return code(text)
	}
	return "<" + text + ">"
}
