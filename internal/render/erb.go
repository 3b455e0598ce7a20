package render

import (
	"math"
	"strconv"
	"strings"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
)

const (
	maxProblems = 10 // of one ERB file
	rubyRemedy  = "kdeploy's ERB only prints bindings and calls partials: make the file a Go template, or render it first: " +
		"krane render … > out.yaml && kdeploy deploy -f out.yaml secrets.ejson"
)

// erbProgram is a template in the subset of ERB that can be rendered without Ruby.
type erbProgram []erbPiece

// erbPiece is text, or an expression to print.
type erbPiece struct {
	origin     *origin
	text       string
	expression expression
}

// parseERB parses an ERB template. It trims whitespace at <%- and -%>, as ERB's "-" trim mode does.
func parseERB(file, source string) (program, error) {
	var (
		pieces   erbProgram
		problems problem.List
	)
	lines := indexLines([]byte(source))
	for rest := source; rest != "" && len(problems) < maxProblems; {
		start := len(source) - len(rest)
		placeAt := func(offset int) manifest.Place { return manifest.Place{File: file, Line: lines.lineOf(start + offset)} }
		text, tag, found := strings.Cut(rest, "<%")
		place := placeAt(len(text))
		if after, escaped := strings.CutPrefix(tag, "%"); escaped {
			text, tag, found = text+"<%", after, false
		}
		if margin := strings.TrimRight(text, " \t"); found && strings.HasPrefix(tag, "-") && (margin == "" || strings.HasSuffix(margin, "\n")) {
			text = margin
		}
		pieces = append(pieces, erbPiece{origin: &origin{Place: placeAt(0), verbatim: true}, text: text})
		if rest = tag; !found {
			continue
		}
		code, after, closed := strings.Cut(tag, "%>")
		if !closed {
			return nil, append(problems, place.Problem("<% is not closed", "add %>, or write <%% for a literal <%"))
		}
		code, trims := strings.CutSuffix(code, "-")
		if rest = after; trims && (strings.HasPrefix(rest, "\n") || strings.HasPrefix(rest, "\r\n")) {
			_, rest, _ = strings.Cut(rest, "\n")
		}
		printed, prints := strings.CutPrefix(code, "=")
		if !prints && isComment(code) {
			continue
		}
		if parsed, ok := parseExpression(printed); prints && ok {
			pieces = append(pieces, erbPiece{origin: &origin{Place: place}, expression: parsed})
		} else {
			problems = append(problems, place.Problem("this tag holds Ruby that kdeploy does not run", rubyRemedy))
		}
	}
	return pieces, problems.Err()
}

func isComment(code string) bool {
	if strings.HasPrefix(code, "#") {
		return true
	}
	for line := range strings.Lines(strings.TrimPrefix(code, "-")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			return false
		}
	}
	return true
}

func (p erbProgram) run(r *Renderer, f *frame) error {
	var problems problem.List
	for _, piece := range p {
		err := piece.run(r, f)
		if err == nil {
			continue
		}
		problems = append(problems, withPlace(err, piece.origin.Place)...)
		// A partial stops at its first problem. Otherwise endless recursion would be retried at every level.
		if f.depth > 0 || f.out.overflowed || r.used.exhausted() || len(problems) >= maxProblems {
			break
		}
	}
	return problems.Err()
}

func (p erbPiece) run(r *Renderer, f *frame) error {
	if p.expression == nil {
		return f.out.write([]byte(p.text), p.origin)
	}
	value, err := p.expression.evaluate(r)
	if err != nil {
		return err
	}
	switch typed := value.(type) { // as Ruby prints them
	case nil:
		if name, ok := p.expression.(variable); ok && (name == currentSHA || name == namespace) {
			return noValue(string(name))
		}
		return nil
	case float64:
		if typed == math.Trunc(typed) {
			value = strconv.FormatFloat(typed, 'f', 1, 64)
		}
	case []any:
		if value, err = manifest.OneLine(typed); err != nil {
			return err
		}
	}
	return r.print(value, p.origin)
}
