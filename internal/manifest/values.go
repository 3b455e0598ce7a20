package manifest

import (
	"bytes"

	"github.com/kdeploy/kdeploy/internal/problem"
)

// Fragments reads the documents of source, of whatever type, as parts of a manifest.
func Fragments(source Source) ([]any, problem.List) { return values(source, false) }

// Data reads the documents of source as data for templates: keys are always strings, y and n are not
// booleans, and 1.0 stays a float.
func Data(source Source) ([]any, problem.List) { return values(source, true) }

func values(source Source, templateData bool) ([]any, problem.List) {
	var documents []any
	used := new(budget)
	for each := range source.sections() {
		roots, syntaxProblem := each.parse()
		if syntaxProblem != nil {
			return nil, each.problems("", *syntaxProblem)
		}
		for _, root := range roots {
			reader := converter{budget: used, templateData: templateData, lastKeyWins: source.LastKeyWins}
			if documents = append(documents, reader.value(root, 0)); len(reader.problems) > 0 {
				return nil, each.problems("", reader.problems...)
			}
		}
		if len(documents) > MaxObjects {
			return nil, problem.List{TooManyObjects(source.File)}
		}
	}
	return documents, nil
}

// HasSeparator reports whether text has a "---" line.
func HasSeparator(text []byte) bool {
	for line := range bytes.Lines(text) {
		if _, separates := cutSeparator(line); separates {
			return true
		}
	}
	return false
}
