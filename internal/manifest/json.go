package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kdeploy/kdeploy/internal/problem"
)

// ParseJSON reads exactly one JSON value, and returns it with a way to find the lines of its fields.
func ParseJSON(file string, text []byte) (value any, locate func(path ...string) Place, problems problem.List) {
	whole := &section{source: Source{File: file}, text: text}
	if tooManyFields(text) {
		return nil, nil, whole.problems("", tooLargeDocument())
	}
	roots, syntaxProblem := jsonNodes(text)
	switch {
	case syntaxProblem != nil:
		return nil, nil, whole.problems("", *syntaxProblem)
	case len(roots) != 1:
		return nil, nil, whole.problems("", lineProblem{1, fmt.Sprintf("the text holds %d JSON values", len(roots)), "write one JSON object"})
	}
	reader := converter{budget: new(budget), templateData: true}
	value = reader.value(roots[0], 0)
	locate = func(path ...string) Place { return whole.place(LineOf(roots[0], path...)) }
	return value, locate, whole.problems("", reader.problems...)
}

// jsonReader parses JSON into YAML nodes, so that both formats share the rest of the code. The YAML parser
// cannot read all JSON: it refuses escaped surrogate pairs.
type jsonReader struct {
	text    []byte
	decoder *json.Decoder
	counted int // the offset up to which lines have been counted
	line    int
}

func jsonNodes(text []byte) ([]*yaml.Node, *lineProblem) {
	reader := jsonReader{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	reader.decoder.UseNumber()
	var roots []*yaml.Node
	for {
		start := int(reader.decoder.InputOffset())
		if len(bytes.Trim(text[start:], " \t\r\n")) == 0 {
			return roots, nil
		}
		root, err := reader.node(0)
		if errors.Is(err, errTooDeep) {
			return nil, new(tooDeep(reader.line))
		}
		if err != nil {
			return nil, explainJSON(text, start)
		}
		roots = append(roots, root)
	}
}

var errTooDeep = errors.New("nested too deeply")

func (r *jsonReader) node(depth int) (*yaml.Node, error) {
	if depth > MaxDepth {
		return nil, errTooDeep
	}
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	offset := int(r.decoder.InputOffset())
	r.line += bytes.Count(r.text[r.counted:offset], []byte("\n"))
	r.counted = offset

	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case nil:
	case string:
		node.Style, node.Value = yaml.DoubleQuotedStyle, token
	case json.Delim:
		if node.Kind = yaml.SequenceNode; token == '{' {
			node.Kind = yaml.MappingNode
		}
		return node, r.fill(node, depth)
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, nil
}

func (r *jsonReader) fill(node *yaml.Node, depth int) error {
	for r.decoder.More() {
		child, err := r.node(depth + 1)
		if err != nil {
			return err
		}
		node.Content = append(node.Content, child)
	}
	_, err := r.decoder.Token()
	return err
}

// explainJSON decodes the value at start again, because errors from tokens carry no usable offset.
func explainJSON(text []byte, start int) *lineProblem {
	var raw json.RawMessage
	err := json.NewDecoder(bytes.NewReader(text[start:])).Decode(&raw)
	offset, cause := len(bytes.TrimRight(text, " \t\r\n")), "it ends too early"
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		// The message quotes the character, which may be part of a secret.
		message := syntax.Error()
		if _, context, found := strings.Cut(message, "' "); found {
			message, _, _ = strings.Cut(strings.TrimPrefix(context, "' "), " (expecting")
		}
		offset, cause = start+max(int(syntax.Offset)-1, 0), "unexpected character "+message
	}
	return &lineProblem{
		line:   1 + bytes.Count(text[:offset], []byte("\n")),
		cause:  "invalid JSON: " + cause,
		remedy: "check the quotes, commas and brackets up to here; JSON allows no comments and no comma after the last entry",
	}
}
