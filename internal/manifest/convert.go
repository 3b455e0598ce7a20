package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	maxProblems    = 20 // per document
	bracesRemedy   = "if {{ }} is a template's, add .tmpl to the file's name; otherwise put the value in quotes"
	noBreakSpace   = "\u00a0"
	byteOrderMark  = "\ufeff"
	notPlainScalar = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle | yaml.LiteralStyle | yaml.FoldedStyle
)

// converter turns one document's nodes into the values that kubectl would send. The YAML library's own
// decoding is not used, because it follows YAML 1.2 and its errors quote values, which may be secret.
type converter struct {
	budget *budget
	// templateData is set for bindings and other data that is not a manifest. Then keys are always strings, y
	// and n are not booleans, and 1.0 stays a float.
	templateData bool
	lastKeyWins  bool

	anchors    map[*yaml.Node]int
	inAlias    bool
	problems   []lineProblem
	warnings   []lineProblem
	incomplete bool // a problem caused a value to be dropped
}

func (c *converter) report(found lineProblem) {
	if len(c.problems) < maxProblems && !slices.Contains(c.problems, found) {
		c.problems = append(c.problems, found)
	}
}

func (c *converter) fail(found lineProblem) any {
	c.report(found)
	c.incomplete = true
	return nil
}

func (c *converter) value(node *yaml.Node, depth int) any {
	if depth > MaxDepth {
		return c.fail(tooDeep(node.Line))
	}
	switch node.Kind {
	case yaml.MappingNode:
		return c.mapping(node, depth)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			list[i] = c.value(item, depth+1)
		}
		return list
	case yaml.AliasNode:
		return c.alias(node, depth)
	default:
		return c.scalar(node)
	}
}

func (c *converter) alias(node *yaml.Node, depth int) any {
	if c.incomplete {
		return nil
	}
	if c.inAlias {
		return c.value(node.Alias, depth)
	}
	if c.anchors == nil {
		c.anchors = map[*yaml.Node]int{}
	}
	if !c.budget.allowAlias(expandedSize(node, c.anchors)) {
		return c.fail(lineProblem{node.Line, "aliases expand beyond the limit of 64 MiB", "look for an anchor that contains itself, or many copies of others"})
	}
	c.inAlias = true
	defer func() { c.inAlias = false }()
	return c.value(node.Alias, depth)
}

func (c *converter) mapping(node *yaml.Node, depth int) map[string]any {
	fields := make(map[string]any, len(node.Content)/2)
	written := map[string]bool{} // the keys that the map sets itself; overriding a merged key is no duplicate
	for i := 0; i+1 < len(node.Content); i += 2 {
		keyNode, child := node.Content[i], node.Content[i+1]
		value := c.value(child, depth+1)
		if keyNode.Value == "<<" && keyNode.Tag == "!!merge" {
			c.merge(fields, value, keyNode.Line)
			continue
		}
		key, ok := c.key(keyNode)
		if !ok {
			continue
		}
		switch {
		case !written[key]:
		case c.lastKeyWins && len(c.warnings) < maxProblems:
			c.warnings = append(c.warnings, lineProblem{keyNode.Line, fmt.Sprintf("duplicate key%s in one map, of which the last is used", Shown(key, value)), ""})
		case !c.lastKeyWins:
			c.report(lineProblem{keyNode.Line, fmt.Sprintf("duplicate key%s in one map", Shown(key, value)), "keep one of the two; between two objects, put a --- line"})
		}
		fields[key], written[key] = value, true
	}
	return fields
}

// Shown returns a space and the quoted key, or "" if the key is not safe to print. In a broken Secret, a
// key that is malformed or has no value may really be part of a secret value.
func Shown(key string, value any) string {
	if value == nil || len(validation.IsConfigMapKey(key)) > 0 && len(validation.IsQualifiedName(key)) > 0 {
		return ""
	}
	return fmt.Sprintf(" %q", key)
}

// merge follows kubectl: a merge overrides the keys before it, and of several maps the first wins.
func (c *converter) merge(fields map[string]any, value any, line int) {
	sources, isList := value.([]any)
	if !isList {
		sources = []any{value}
	}
	for _, source := range slices.Backward(sources) {
		merged, ok := source.(map[string]any)
		if !ok && !c.incomplete {
			c.fail(lineProblem{line, "<< is given " + TypeOf(source), "merge a map or a list of maps"})
		}
		maps.Copy(fields, merged)
	}
}

func (c *converter) key(node *yaml.Node) (key string, ok bool) {
	line := node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch plain := node.Style&notPlainScalar == 0; {
	case node.Kind != yaml.ScalarNode:
		c.fail(lineProblem{line, "a map or list stands where a key should", bracesRemedy})
		return "", false
	case plain && (strings.HasPrefix(node.Value, noBreakSpace) || strings.HasPrefix(node.Value, byteOrderMark)):
		c.fail(lineProblem{line, "the line begins with an invisible character: a no-break space or a byte order mark", "retype its indentation with plain spaces"})
		return "", false
	case c.templateData:
		return node.Value, true
	}
	if key, ok = keyText(node); !ok {
		c.fail(lineProblem{line, "a key is null, too large a number, or does not fit its tag", "put it in quotes"})
	}
	return key, ok
}
