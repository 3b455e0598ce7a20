package input

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/redact"
	"github.com/kdeploy/kdeploy/internal/render"
)

// loader reads the input once, and collects its problems.
type loader struct {
	Options
	reader   manifest.Reader
	renderer *render.Renderer // nil if the bindings are broken
	files    []render.File
	problems problem.List
	warnings problem.List
}

// inputFile is one file, rendered and parsed unless it is ejson.
type inputFile struct {
	file render.File
	text []byte
	manifest.Parsed
}

func (i inputFile) empty() bool { return !i.file.EJSON && len(i.Objects) == 0 && len(i.Problems) == 0 }

func newLoader(options Options) *loader {
	l := &loader{Options: options}
	if l.Redactor == nil {
		l.Redactor = new(redact.Redactor)
	}
	l.Redactor.Public(append(slices.Collect(maps.Values(l.Selector)), l.Namespace)...)
	found := render.Find(l.Paths, l.Recursive)
	l.files, l.problems, l.warnings = found.Files, found.Problems, found.Warnings
	var err error
	l.renderer, err = render.New(render.Options{
		Bindings: l.Bindings, CurrentSHA: l.CurrentSHA, TaskID: l.TaskID, Namespace: l.Namespace,
		PartialsDir: l.PartialsDir, Selector: l.Selector, Labels: l.Labels,
	}, &l.reader)
	l.problems = append(l.problems, problem.From(err)...)
	return l
}

// read returns the files that could be read and rendered, in order.
func (l *loader) read(ctx context.Context, withEJSON bool) []inputFile {
	var inputs []inputFile
	var sources []manifest.Source
	for _, file := range l.files {
		// With broken bindings, a template would only add that each of them is missing.
		if file.EJSON && !withEJSON || file.Language != render.Literal && l.renderer == nil {
			continue
		}
		text, err := l.textOf(ctx, file)
		source := manifest.Source{File: file.Path, Text: text}
		if file.EJSON {
			source.Text = nil
		} else if err == nil && file.Language != render.Literal {
			source, err = l.renderer.File(ctx, file, text)
			text = source.Text
		}
		if err != nil {
			if l.problems = append(l.problems, problem.From(err)...); ctx.Err() != nil || l.renderer != nil && l.renderer.Stopped() {
				return nil
			}
			continue
		}
		inputs, sources = append(inputs, inputFile{file: file, text: text}), append(sources, source)
	}
	parsed, err := manifest.ParseAll(sources)
	if err != nil {
		l.problems = append(l.problems, problem.From(err)...)
		return nil
	}
	for i, each := range parsed {
		inputs[i].Parsed, l.problems = each, append(l.problems, each.Problems...)
		for _, object := range each.Objects {
			l.Redactor.AddSecret(object.Unstructured)
			l.Redactor.AddName(object.GetKind(), object.GetName())
			for _, reference := range kube.References(object.Unstructured) {
				l.Redactor.AddName(reference.To.Kind.Kind, reference.To.Name)
			}
		}
	}
	return inputs
}

func (l *loader) textOf(ctx context.Context, file render.File) ([]byte, error) {
	if !file.Stdin {
		return l.reader.File(file.Path)
	}
	if l.Stdin == nil {
		return nil, nil
	}
	// A terminal or a stalled pipe must not keep an interrupt waiting.
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = l.reader.Stream(file.Path, l.Stdin)
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (l *loader) refuse(file render.File, cause, remedy string) {
	l.problems = append(l.problems, manifest.Place{File: file.Path}.Problem(cause, remedy))
}

func (l *loader) warnIfEmpty(each inputFile) {
	if each.empty() {
		l.warnings = append(l.warnings, problem.Problem{File: each.file.Path, Cause: "the file yields no resources"})
	}
}

// finish masks what was found, drops repeats, and sorts it by file and line.
func (l *loader) finish(ctx context.Context) (warnings []string, err error) {
	for _, each := range l.maskAndSort(l.warnings) {
		warnings = append(warnings, each.Error())
	}
	if ctx.Err() != nil {
		return warnings, context.Cause(ctx)
	}
	return warnings, l.maskAndSort(l.problems).Err()
}

func (l *loader) maskAndSort(found problem.List) problem.List {
	var sorted problem.List
	seen := map[problem.Problem]bool{}
	for _, each := range found {
		kind, name, _ := strings.Cut(each.Object, "/")
		l.Redactor.AddName(kind, strings.TrimSuffix(name, "*"))
		each.Object, each.Cause, each.Remedy = l.Redactor.Mask(each.Object), l.Redactor.Mask(each.Cause), l.Redactor.Mask(each.Remedy)
		if !seen[each] {
			seen[each], sorted = true, append(sorted, each)
		}
	}
	slices.SortStableFunc(sorted, func(a, b problem.Problem) int {
		return cmp.Or(strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return sorted
}
