package render

import (
	"maps"
	"strconv"
	"text/template"
	"text/template/parse"

	"github.com/kdeploy/kdeploy/internal/manifest"
)

const (
	// treeName stands for the file in the library's messages, which are then easy to take apart.
	treeName      = "kdeploy"
	printFunction = "printChecked"
)

// goProgram is a Go template whose tree has been rewritten, since text/template has no hooks:
// each printing action ends in printFunction, and loops and definitions write signals.
type goProgram struct {
	file     string
	template *template.Template
	lines    lineIndex
	// texts knows each text node by the address of its bytes, which the library hands to the writer as they are.
	texts   map[*byte]text
	actions []action
	calls   map[string]bool
}

// text is a text node: the template's own, or a signal that is not printed.
type text struct {
	origin *origin
	signal signal
}

// action is a pipeline that prints.
type action struct {
	origin   *origin
	pipeline *parse.PipeNode
}

type signal int

const (
	none signal = iota
	round
	enter
	leave
)

func (r *Renderer) parseGo(file, source string) (program, error) {
	p := &goProgram{file: file, lines: indexLines([]byte(source)), texts: map[*byte]text{}, calls: map[string]bool{}}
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
		p.signal(tree.Root, tree.Root.Pos, enter)
		tree.Root.Nodes = append(tree.Root.Nodes, p.signalNode(tree.Root.Pos, leave))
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

// signal makes list begin with a signal.
func (p *goProgram) signal(list *parse.ListNode, pos parse.Pos, which signal) {
	list.Nodes = append([]parse.Node{p.signalNode(pos, which)}, list.Nodes...)
}

func (p *goProgram) signalNode(pos parse.Pos, which signal) parse.Node {
	node := &parse.TextNode{NodeType: parse.NodeText, Pos: pos, Text: make([]byte, 1)}
	p.texts[&node.Text[0]] = text{&origin{Place: p.place(pos)}, which}
	return node
}

// printCommand is the end of a printing action's pipeline.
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
		if p.calls[name] { // what one file changes, the next must not see
			scope = deepCopy(scope)
			break
		}
	}
	f.depth-- // the file's own tree signals like any other, but is no further level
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

// goWriter receives a template's text nodes. Its actions print for themselves.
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
	switch node.signal {
	case none:
		err = w.frame.out.write(written, node.origin)
	case round:
		err = w.renderer.countRounds(1)
	case enter:
		err = w.renderer.countRounds(1)
		if w.frame.depth++; w.frame.depth > maxNesting {
			err = tooNested()
		}
	case leave:
		w.frame.depth--
	}
	if err != nil {
		return 0, placed(err, node.origin.Place)
	}
	return len(written), nil
}
