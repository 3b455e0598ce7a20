package manifest

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// lineProblem is a problem whose line counts from the start of its section. section.problems turns it into
// a problem.Problem with the user's file and line.
type lineProblem struct {
	line          int
	cause, remedy string
}

// parse reads the section as JSON if it is JSON, and otherwise as YAML, as kubectl does.
func (s *section) parse() ([]*yaml.Node, *lineProblem) {
	if tooManyFields(s.text) {
		return nil, new(tooLargeDocument())
	}
	var asJSON *lineProblem
	if s.looksLikeJSON() {
		var roots []*yaml.Node
		if roots, asJSON = jsonNodes(s.text); asJSON == nil {
			return roots, nil
		}
	}
	roots, err := yamlNodes(s.text)
	switch {
	case err == nil:
		return roots, nil
	case asJSON != nil:
		return nil, asJSON
	}
	return nil, explainSyntax(s.text, err)
}

func (s *section) looksLikeJSON() bool {
	afterBrace, found := bytes.CutPrefix(bytes.TrimSpace(s.text), []byte("{"))
	return found && bytes.HasPrefix(bytes.TrimSpace(afterBrace), []byte(`"`)) || strings.EqualFold(filepath.Ext(s.source.File), ".json")
}

// yamlNodes returns each document's root. Its error may quote the text.
func yamlNodes(text []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

// IsYAML reports whether a YAML parser accepts text. Some valid JSON is not valid YAML.
func IsYAML(text []byte) bool {
	_, err := yamlNodes(text)
	return err == nil
}

// Nodes returns the root of each document in YAML or JSON text, or none if it is neither.
func Nodes(text []byte) []*yaml.Node {
	roots, _ := (&section{text: text}).parse()
	return roots
}
