package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/internal/problem"
)

// Fragments reads the documents of source, of whatever type, as parts of a manifest.
func Fragments(source Source) ([]any, problem.List) { return values(source, false) }

// Data reads the documents of source as data for templates: keys are always text, y and n are
// letters, and 1.0 stays a float.
func Data(source Source) ([]any, problem.List) { return values(source, true) }

func values(source Source, asWritten bool) ([]any, problem.List) {
	var documents []any
	used := new(budget)
	for each := range source.sections() {
		roots, broken := each.parse()
		if broken != nil {
			return nil, each.problems("", *broken)
		}
		for _, root := range roots {
			reader := converter{budget: used, asWritten: asWritten}
			if documents = append(documents, reader.value(root, 0)); len(reader.faults) > 0 {
				return nil, each.problems("", reader.faults...)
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

// OneLine writes value as JSON that is also YAML, and so fits at any indentation.
func OneLine(value any) (string, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	var line strings.Builder
	for _, r := range strings.TrimSuffix(encoded.String(), "\n") {
		if unicode.IsControl(r) || r == '\ufeff' || r == '\ufffe' || r == '\uffff' {
			fmt.Fprintf(&line, `\u%04x`, r) // JSON allows these raw, and YAML does not
		} else {
			line.WriteRune(r)
		}
	}
	return line.String(), nil
}

// YAML writes the object as a document that reads back the same.
func (o *Object) YAML() (string, error) {
	if text, err := yaml.Marshal(o.Object); err == nil {
		// The library garbles some rare strings, such as a key named <<.
		if again, _ := Fragments(Source{Text: text}); len(again) == 1 && reflect.DeepEqual(again[0], o.Object) {
			return string(text), nil
		}
	}
	line, err := OneLine(o.Object)
	return line + "\n", err
}
