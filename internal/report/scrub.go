// Package report prints: progress as it happens, and one result as text, JSON, Markdown or metrics.
// All text from manifests, servers and logs passes through scrub on its way out.
package report

import (
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/redact"
	"github.com/kdeploy/kdeploy/internal/result"
)

type scrubber struct{ redactor *redact.Redactor }

// text masks secrets and makes text inert. It masks twice, since colour codes may have split a value.
func (s scrubber) text(text string) string {
	masked := s.redactor.Mask(text)
	if clean := inert(masked); clean != masked {
		return s.redactor.Mask(clean)
	}
	return masked
}

// line is text that stays on one line.
func (s scrubber) line(text string) string {
	return strings.ReplaceAll(strings.TrimRight(s.text(text), "\n"), "\n", " ")
}

func (s scrubber) lines(texts []string) []string { return mapped(texts, s.line) }

// inert removes what a terminal would obey, and what would reorder the text on the screen.
func inert(text string) string {
	text = strings.ToValidUTF8(text, string(unicode.ReplacementChar))
	if !strings.ContainsFunc(text, isControl) {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.Map(func(r rune) rune {
			if isControl(r) {
				return unicode.ReplacementChar
			}
			return r
		}, ansi.Strip(strings.TrimSuffix(line, "\r")))
	}
	return strings.Join(lines, "\n")
}

func isControl(r rune) bool {
	return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// result returns a copy of res that is safe to show in any form.
func (s scrubber) result(res *result.Result) *result.Result {
	clean := *res
	clean.Outcome = res.Verdict()
	clean.Context, clean.Namespace = name(res.Context), name(res.Namespace)
	clean.Resources = mapped(res.Resources, s.resource)
	clean.Addresses, clean.Warnings = s.lines(res.Addresses), s.lines(res.Warnings)
	clean.Errors = mapped(res.Errors, func(p problem.Problem) problem.Problem {
		return problem.Problem{File: name(p.File), Line: p.Line, Object: name(p.Object), Cause: s.line(p.Cause), Remedy: s.line(p.Remedy)}
	})
	clean.Stacks = mapped(res.Stacks, func(stack result.Stack) result.Stack {
		stack.Selector, stack.Result, stack.Revision = name(stack.Selector), name(stack.Result), name(stack.Revision)
		stack.Holder, stack.Message = name(stack.Holder), s.line(stack.Message)
		stack.Resources = mapped(stack.Resources, s.resource)
		return stack
	})
	return &clean
}

func (s scrubber) resource(resource result.Resource) result.Resource {
	resource.Kind, resource.Name = name(resource.Kind), name(resource.Name)
	resource.Message, resource.Diff = s.line(resource.Message), s.text(resource.Diff)
	resource.Notes, resource.Events = s.lines(resource.Notes), s.lines(resource.Events)
	resource.Logs = mapped(resource.Logs, func(log result.Log) result.Log {
		log.Lines = s.lines(log.Lines)
		return log
	})
	return resource
}

// name makes an identifier inert. Identifiers are not masked: they are public, and scripts go by them.
func name(text string) string { return scrubber{}.line(text) }

// mapped keeps nil as nil, since JSON tells that from empty.
func mapped[S ~[]T, T any](items S, change func(T) T) S {
	if items == nil {
		return nil
	}
	changed := make(S, len(items))
	for i, item := range items {
		changed[i] = change(item)
	}
	return changed
}
