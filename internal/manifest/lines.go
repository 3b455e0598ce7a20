package manifest

import (
	"strconv"

	"go.yaml.in/yaml/v3"
)

// LineOf returns the line of the field at path, or of its nearest ancestor that exists. For a field that
// comes from an alias, it returns the line of the alias.
func LineOf(node *yaml.Node, path ...string) int {
	line := node.Line
	for _, step := range path {
		keyNode, child := childOf(node, step)
		if child == nil {
			break
		}
		line, node = keyNode.Line, child
	}
	return line
}

// NodeAt returns the node at path, or nil.
func NodeAt(node *yaml.Node, path ...string) *yaml.Node {
	for _, step := range path {
		if node != nil {
			_, node = childOf(node, step)
		}
	}
	return node
}

func childOf(node *yaml.Node, step string) (keyNode, child *yaml.Node) {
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
