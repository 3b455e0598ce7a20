package render

import (
	"maps"
	"strconv"
	"text/template"
	"text/template/parse"

	"github.com/kdeploy/kdeploy/internal/manifest"
)

const (
	// treeName replaces the file name in text/template's errors, which makes them easy to parse.
	treeName      = "kdeploy"
	printFunction = "printChecked"
)

// goProgram is a parsed Go template. text/template has no hooks, so its parse tree is rewritten: every
// action that prints ends in a call of printFunction, and every loop and template gets marker nodes, by
// which goWriter counts iterations and nesting.
type goProgram struct {
	file     string
	template *template.Template
	lines    lineIndex
	// texts maps the address of a text node's first byte to that node. text/template passes those same bytes
	// to the writer, so the address tells the writer which node is being written.
	texts   map[*byte]textNode
	actions []action
	calls   map[string]bool
}

// textNode is either literal text of the template, or a marker that is not printed.
type textNode struct {
	origin *origin
	marker marker
}

// action is a pipeline that prints.
type action struct {
	origin   *origin
	pipeline *parse.PipeNode
}

type marker int

const (
	noMarker marker = iota
	loopIteration
	enterTemplate
	leaveTemplate
)

func (r *Renderer) parseGo(file, source string) (program, error) {
	p := &goProgram{file: file, lines: indexLines([]byte(source)), texts: map[*byte]textNode{}, calls: map[string]bool{}}
	// Functions are looked up afterwards, so that a template pays only for those it calls.
	top, trees := parse.New(treeName), map[string]*parse.Tree{}
	top.Mode = parse.SkipFuncCheck
	if _, err := top.Parse(source, "", "", trees); err != nil {
		return nil, p.explain(err, nil)
	}
	p.template = template.New(treeName).Option("missingkey=error")
	rewriter := rewriter{program: p, renderer: r, functions: template.FuncMap{}}
	for name, tree := range trees {
		rewriter.list(tree.Root)
		p.prependMarker(tree.Root, tree.Root.Pos, enterTemplate)
		tree.Root.Nodes = append(tree.Root.Nodes, p.markerNode(tree.Root.Pos, leaveTemplate))
		if _, err := p.template.AddParseTree(name, tree); err != nil {
			return nil, p.explain(err, nil)
		}
	}
	rewriter.functions[printFunction] = func(index int, value any) (string, error) {
		if value == nil {
			return "", errNull
		}
		return "", r.print(value, p.actions[index].origin)
	}
	p.template.Funcs(rewriter.functions)
	return p, rewriter.problems.Err()
}

func (p *goProgram) place(pos parse.Pos) manifest.Place {
	return manifest.Place{File: p.file, Line: p.lines.lineOf(int(pos))}
}

// prependMarker inserts a marker node at the start of list.
func (p *goProgram) prependMarker(list *parse.ListNode, pos parse.Pos, which marker) {
	list.Nodes = append([]parse.Node{p.markerNode(pos, which)}, list.Nodes...)
}

func (p *goProgram) markerNode(pos parse.Pos, which marker) parse.Node {
	node := &parse.TextNode{NodeType: parse.NodeText, Pos: pos, Text: make([]byte, 1)}
	p.texts[&node.Text[0]] = textNode{&origin{Place: p.place(pos)}, which}
	return node
}

// printCommand returns the call of printFunction to append to an action's pipeline.
func (p *goProgram) printCommand(pipeline *parse.PipeNode) *parse.CommandNode {
	index, pos := len(p.actions), pipeline.Pos
	p.actions = append(p.actions, action{&origin{Place: p.place(pos)}, pipeline})
	return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: pos, Args: []parse.Node{
		parse.NewIdentifier(printFunction).SetPos(pos),
		&parse.NumberNode{NodeType: parse.NodeNumber, Pos: pos, IsInt: true, Int64: int64(index), Text: strconv.Itoa(index)},
	}}
}

func (p *goProgram) run(r *Renderer, f *frame) error {
	scope := any(f.scope)
	for _, name := range []string{"set", "unset", "merge", "mustMerge", "mergeOverwrite", "mustMergeOverwrite"} {
		if p.calls[name] { // these modify maps, and the next file must not see the change
			scope = deepCopy(scope)
			break
		}
	}
	f.depth-- // the file itself has an enterTemplate marker too, but does not count as nesting
	if err := p.template.Execute(goWriter{p, r, f}, scope); err != nil {
		return p.explain(err, f.scope)
	}
	return nil
}

func deepCopy(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := maps.Clone(value)
		for key, each := range fields {
			fields[key] = deepCopy(each)
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, each := range value {
			items[i] = deepCopy(each)
		}
		return items
	}
	return value
}

// goWriter receives a template's text nodes and markers. Actions bypass it, and print through printFunction.
type goWriter struct {
	program  *goProgram
	renderer *Renderer
	frame    *frame
}

func (w goWriter) Write(written []byte) (int, error) {
	if len(written) == 0 {
		return 0, nil
	}
	node, known := w.program.texts[&written[0]]
	if !known {
		node.origin = &origin{Place: manifest.Place{File: w.program.file}}
	}
	var err error
	switch node.marker {
	case noMarker:
		err = w.frame.out.write(written, node.origin)
	case loopIteration:
		err = w.renderer.countSteps(1)
	case enterTemplate:
		err = w.renderer.countSteps(1)
		if w.frame.depth++; w.frame.depth > maxNesting {
			err = tooNested()
		}
	case leaveTemplate:
		w.frame.depth--
	}
	if err != nil {
		return 0, withPlace(err, node.origin.Place)
	}
	return len(written), nil
}
