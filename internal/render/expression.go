package render

import (
	"fmt"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
)

// expression is what an ERB tag may print.
type expression interface {
	evaluate(r *Renderer) (any, error)
}

type (
	literal  struct{ value any }
	variable string
	array    []expression
	hash     []hashEntry

	hashEntry struct {
		key   string
		value expression
	}
	subscript   struct{ of, key expression }
	partialCall struct{ name, arguments expression }
)

func (l literal) evaluate(*Renderer) (any, error) { return l.value, nil }

func (v variable) evaluate(r *Renderer) (any, error) {
	value, found := r.current.scope[string(v)]
	if !found {
		return nil, missingBinding(string(v), string(v), r.current.scope)
	}
	return value, nil
}

func (a array) evaluate(r *Renderer) (any, error) {
	items := make([]any, len(a))
	for i, item := range a {
		var err error
		if items[i], err = item.evaluate(r); err != nil {
			return nil, err
		}
	}
	return items, checkSize(items)
}

func (h hash) evaluate(r *Renderer) (any, error) {
	fields := make(map[string]any, len(h))
	for _, entry := range h {
		var err error
		if fields[entry.key], err = entry.value.evaluate(r); err != nil {
			return nil, err
		}
	}
	return fields, checkSize(fields)
}

func (s subscript) evaluate(r *Renderer) (any, error) {
	container, err := s.of.evaluate(r)
	if err != nil {
		return nil, err
	}
	key, err := s.key.evaluate(r)
	if err != nil {
		return nil, err
	}
	fields, isMap := container.(map[string]any)
	items, isList := container.([]any)
	index, isIndex := key.(int64)
	_, isName := key.(string)
	switch {
	case isMap && (isName || isIndex):
		value, found := fields[fmt.Sprint(key)]
		// A partial reads an optional argument as locals[:name], so a missing key is no error there.
		if name, _ := s.of.(variable); found || name == "locals" {
			return value, nil
		}
		return nil, missingBinding(pathOf(s), fmt.Sprint(key), fields)
	case isList && isIndex && -int64(len(items)) <= index && index < int64(len(items)):
		return items[(index+int64(len(items)))%int64(len(items))], nil
	case isList && isIndex:
		return nil, missingBinding(pathOf(s), "", nil)
	}
	return nil, problem.Problem{
		Cause:  fmt.Sprintf("%s is %s, which has no entry by %s", pathOf(s.of), manifest.TypeOf(container), manifest.TypeOf(key)),
		Remedy: "pass nested bindings as JSON or in a file",
	}
}

// pathOf names an expression by its source text, never by a binding's value, which may be secret.
func pathOf(e expression) string {
	switch e := e.(type) {
	case variable:
		return string(e)
	case subscript:
		if key, ok := e.key.(literal); ok {
			return fmt.Sprintf("%s.%v", pathOf(e.of), key.value)
		}
		return pathOf(e.of) + "[" + pathOf(e.key) + "]"
	}
	return "the value"
}

func (c partialCall) evaluate(r *Renderer) (any, error) {
	name, err := c.name.evaluate(r)
	if err != nil {
		return nil, err
	}
	arguments, err := c.arguments.evaluate(r)
	if err != nil {
		return nil, err
	}
	text, isText := name.(string)
	locals, isMap := arguments.(map[string]any)
	if !isText || !isMap {
		return nil, problem.Problem{Cause: "partial takes a name and a hash of arguments", Remedy: `write partial "name", key: value`}
	}
	return r.partial(text, locals, ERB)
}
