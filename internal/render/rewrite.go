package render

import (
	"fmt"
	"maps"
	"slices"
	"text/template"
	"text/template/parse"

	"github.com/kdeploy/kdeploy/internal/problem"
)

// rewriter walks a parsed Go template once, to add the nodes that goProgram needs and to look up the
// functions that it calls.
type rewriter struct {
	program   *goProgram
	renderer  *Renderer
	functions template.FuncMap
	problems  problem.List
}

func (w *rewriter) list(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		w.node(node)
	}
}

func (w *rewriter) node(node parse.Node) {
	switch node := node.(type) {
	case *parse.TextNode:
		if len(node.Text) > 0 {
			w.program.texts[&node.Text[0]] = textNode{origin: &origin{Place: w.program.place(node.Pos), verbatim: true}}
		}
	case *parse.ActionNode:
		w.pipeline(node.Pipe)
		if len(node.Pipe.Decl) == 0 {
			node.Pipe.Cmds = append(node.Pipe.Cmds, w.program.printCommand(node.Pipe))
		}
	case *parse.IfNode:
		w.branch(&node.BranchNode)
	case *parse.WithNode:
		w.branch(&node.BranchNode)
	case *parse.RangeNode:
		w.branch(&node.BranchNode)
		w.program.prependMarker(node.List, node.Pos, loopIteration)
	case *parse.TemplateNode:
		w.pipeline(node.Pipe)
	case *parse.PipeNode:
		w.pipeline(node)
	case *parse.ChainNode:
		w.node(node.Node)
	case *parse.IdentifierNode:
		w.identifier(node)
	}
}

func (w *rewriter) branch(branch *parse.BranchNode) {
	w.pipeline(branch.Pipe)
	w.list(branch.List)
	w.list(branch.ElseList)
}

func (w *rewriter) pipeline(pipeline *parse.PipeNode) {
	if pipeline == nil {
		return
	}
	for _, command := range pipeline.Cmds {
		for _, argument := range command.Args {
			w.node(argument)
		}
	}
}

func (w *rewriter) identifier(node *parse.IdentifierNode) {
	name := node.Ident
	if w.program.calls[name] {
		return
	}
	w.program.calls[name] = true
	builtIn := []string{"and", "or", "not", "len", "index", "call", "eq", "ne", "lt", "le", "gt", "ge"}
	if function := w.renderer.function(name); function != nil {
		w.functions[name] = function
		return
	} else if slices.Contains(builtIn, name) {
		return
	}
	_, isBinding := w.renderer.bindings[name]
	nearest := problem.Nearest(name, slices.Concat(builtIn, []string{"partial", "stackLabels"}, slices.Collect(maps.Keys(sharedFunctions()))))
	remedy := `to keep {{ as it is, write {{ "{{" }}`
	switch {
	case slices.Contains(disabledFunctions(), name):
		remedy = "templates cannot read the environment or the network: pass the value with --bindings"
	case isBinding:
		remedy = "a binding needs a dot: write ." + name
	case name == "include":
		remedy = "use partial, or template"
	case nearest != "":
		remedy = fmt.Sprintf("did you mean %q?", nearest)
	}
	w.problems = append(w.problems, w.program.place(node.Pos).Problem(fmt.Sprintf("function %q is not defined", name), remedy))
}
