package input

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/redact"
	"github.com/kdeploy/kdeploy/internal/render"
)

// run is one reading of the input.
type run struct {
	Options
	reader   manifest.Reader
	renderer *render.Renderer // nil if the bindings are broken
	files    []render.File
	problems problem.List
	warnings problem.List
}

// input is one file, rendered and parsed unless it is ejson.
type input struct {
	file render.File
	text []byte
	manifest.Parsed
}

func (i input) empty() bool { return !i.file.EJSON && len(i.Objects) == 0 && len(i.Problems) == 0 }

func start(options Options) *run {
	r := &run{Options: options}
	if r.Redactor == nil {
		r.Redactor = new(redact.Redactor)
	}
	r.Redactor.Public(append(slices.Collect(maps.Values(r.Selector)), r.Namespace)...)
	found := render.Find(r.Paths, r.Recursive)
	r.files, r.problems, r.warnings = found.Files, found.Problems, found.Warnings
	var err error
	r.renderer, err = render.New(render.Options{
		Bindings: r.Bindings, CurrentSHA: r.CurrentSHA, TaskID: r.TaskID, Namespace: r.Namespace,
		PartialsDir: r.PartialsDir, Selector: r.Selector, Labels: r.Labels,
	}, &r.reader)
	r.problems = append(r.problems, problem.From(err)...)
	return r
}

// read returns the files that could be read and rendered, in order.
func (r *run) read(ctx context.Context, withEJSON bool) []input {
	var inputs []input
	var sources []manifest.Source
	for _, file := range r.files {
		// With broken bindings, a template would only add that each of them is missing.
		if file.EJSON && !withEJSON || file.Language != render.Literal && r.renderer == nil {
			continue
		}
		text, err := r.textOf(ctx, file)
		source := manifest.Source{File: file.Path, Text: text}
		if file.EJSON {
			source.Text = nil
		} else if err == nil && file.Language != render.Literal {
			source, err = r.renderer.File(ctx, file, text)
			text = source.Text
		}
		if err != nil {
			if r.problems = append(r.problems, problem.From(err)...); ctx.Err() != nil || r.renderer != nil && r.renderer.Stopped() {
				return nil
			}
			continue
		}
		inputs, sources = append(inputs, input{file: file, text: text}), append(sources, source)
	}
	parsed, err := manifest.ParseAll(sources)
	if err != nil {
		r.problems = append(r.problems, problem.From(err)...)
		return nil
	}
	for i, each := range parsed {
		inputs[i].Parsed, r.problems = each, append(r.problems, each.Problems...)
		for _, object := range each.Objects {
			r.Redactor.AddSecret(object.Unstructured)
		}
	}
	return inputs
}

func (r *run) textOf(ctx context.Context, file render.File) ([]byte, error) {
	if !file.Stdin {
		return r.reader.File(file.Path)
	}
	if r.Stdin == nil {
		return nil, nil
	}
	// A terminal or a stalled pipe must not keep an interrupt waiting.
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = r.reader.Stream(file.Path, r.Stdin)
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (r *run) refuse(file render.File, cause, remedy string) {
	r.problems = append(r.problems, manifest.Place{File: file.Path}.Problem(cause, remedy))
}

func (r *run) warnIfEmpty(each input) {
	if each.empty() {
		r.warnings = append(r.warnings, problem.Problem{File: each.file.Path, Cause: "the file yields no resources"})
	}
}

// finish masks what was found, drops repeats, and sorts it by file and line.
func (r *run) finish(ctx context.Context) (warnings []string, err error) {
	for _, each := range r.tidy(r.warnings) {
		warnings = append(warnings, each.Error())
	}
	if ctx.Err() != nil {
		return warnings, context.Cause(ctx)
	}
	return warnings, r.tidy(r.problems).Err()
}

func (r *run) tidy(found problem.List) problem.List {
	var tidied problem.List
	seen := map[problem.Problem]bool{}
	for _, each := range found {
		each.Object, each.Cause, each.Remedy = r.Redactor.Mask(each.Object), r.Redactor.Mask(each.Cause), r.Redactor.Mask(each.Remedy)
		if !seen[each] {
			seen[each], tidied = true, append(tidied, each)
		}
	}
	slices.SortStableFunc(tidied, func(a, b problem.Problem) int {
		return cmp.Or(strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return tidied
}
