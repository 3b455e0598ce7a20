package manifest

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// fault is a problem at a line of a section.
type fault struct {
	line          int
	cause, remedy string
}

// parse reads the section as JSON if it is JSON, and otherwise as YAML, as kubectl does.
func (s *section) parse() ([]*yaml.Node, *fault) {
	if tooManyFields(s.text) {
		return nil, new(tooLargeDocument())
	}
	var asJSON *fault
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

// IsYAML reports whether a YAML parser takes text. Not all JSON qualifies.
func IsYAML(text []byte) bool {
	_, err := yamlNodes(text)
	return err == nil
}

// LineOf is the line of the deepest part of path under node. A field that came by way of an
// alias is placed at the alias.
func LineOf(node *yaml.Node, path ...string) int {
	line := node.Line
	for _, step := range path {
		label, child := childOf(node, step)
		if child == nil {
			break
		}
		line, node = label.Line, child
	}
	return line
}

func childOf(node *yaml.Node, step string) (label, child *yaml.Node) {
	if index, err := strconv.Atoi(step); node.Kind == yaml.SequenceNode && err == nil && index >= 0 && index < len(node.Content) {
		return node.Content[index], node.Content[index]
	}
	if node.Kind == yaml.MappingNode {
		for i := 0; i < len(node.Content); i += 2 {
			if node.Content[i].Value == step {
				return node.Content[i], node.Content[i+1]
			}
		}
	}
	return nil, nil
}
