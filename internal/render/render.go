// Package render turns files, bindings and partials into text that remembers where each line was written.
//
// Bindings may be secret, so no message of this package quotes one's value.
package render

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// Options are what templates can see.
type Options struct {
	Bindings    []string // values of --bindings: key=value pairs, a JSON object or @FILE
	CurrentSHA  string
	TaskID      string
	Namespace   string
	PartialsDir string
	Selector    stack.Selector
	Labels      map[string]string
}

// Renderer renders the files of one run, which share their bindings and limits.
// It is not safe for concurrent use.
type Renderer struct {
	options  Options
	reader   *manifest.Reader
	bindings map[string]any
	// multiLine holds the bindings that have line breaks, and the strings made from them.
	multiLine sets.Set[string]
	functions map[string]any // wrapped by withLimits on first use
	partials  map[partialKey]*partial
	used      usage
	random    bool // the latest template called a function that gives another result each time
	stopped   bool // a template timed out or was cancelled; its goroutine may still use the fields above

	current     *frame
	lastPartial *output
}

// frame is one template being executed.
type frame struct {
	ctx   context.Context
	dir   string // the top-level template's directory, where the search for partials starts
	scope map[string]any
	out   *output
	depth int
}

// program is a parsed template.
type program interface {
	run(r *Renderer, f *frame) error
}

// New reads the bindings. Bindings files and partials are read through reader, and count towards its size limit.
func New(options Options, reader *manifest.Reader) (*Renderer, error) {
	bindings, problems := bindingsOf(options, reader)
	if len(problems) > 0 {
		return nil, problems
	}
	r := &Renderer{
		options: options, reader: reader, bindings: bindings,
		multiLine: sets.New[string](), functions: map[string]any{}, partials: map[partialKey]*partial{},
	}
	r.noteMultiLine(bindings)
	return r, nil
}

// File renders the text of file. A literal file's text is returned as it is.
func (r *Renderer) File(ctx context.Context, file File, text []byte) (manifest.Source, error) {
	if file.Language == Literal {
		return manifest.Source{File: file.Path, Text: text}, nil
	}
	r.random = false
	out, err := r.renderTopLevel(ctx, file, string(text))
	if err != nil {
		return manifest.Source{}, err
	}
	return out.source(file.Path), nil
}

// WasRandom reports whether the template that File last rendered could give another text the next time.
func (r *Renderer) WasRandom() bool { return r.random }

// Field renders one string from file. The caller must set the line of any problem, since only it knows
// where the string is.
func (r *Renderer) Field(ctx context.Context, file File, text string) (string, error) {
	if file.Language == Literal || !strings.Contains(text, "{{") && !strings.Contains(text, "<%") {
		return text, nil
	}
	out, err := r.renderTopLevel(ctx, file, text)
	if err != nil {
		return "", err
	}
	return string(out.text), nil
}

// Stopped reports whether time or another limit of the whole run is used up, so that no further
// template can be rendered.
func (r *Renderer) Stopped() bool { return r.stopped || r.used.exhausted() }

// renderTopLevel runs a template in its own goroutine. A template function cannot be interrupted, so on a
// timeout the goroutine is abandoned.
func (r *Renderer) renderTopLevel(ctx context.Context, file File, text string) (*output, error) {
	tooSlow := manifest.Place{File: file.Path}.Problem("rendering takes longer than the limit of 30 seconds", runawayRemedy)
	if r.stopped {
		return nil, tooSlow
	}
	parsed, err := r.parse(file, text)
	if err != nil {
		return nil, err
	}
	started := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, maxTime-r.used.time, tooSlow)
	defer cancel()
	f := &frame{ctx: ctx, dir: file.dir(), scope: r.bindings, out: &output{limit: manifest.MaxBytes - r.used.rendered}}
	done := make(chan error, 1)
	go func() { done <- r.run(parsed, f) }()
	select {
	case err = <-done:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		r.stopped = true
		return nil, context.Cause(ctx)
	}
	r.used.time += time.Since(started)
	r.used.rendered += len(f.out.text)
	r.used.overflowed = r.used.overflowed || f.out.overflowed
	return f.out, err
}

func (r *Renderer) parse(file File, text string) (program, error) {
	switch file.Language {
	case ERB:
		return parseERB(file.Path, text)
	case GoTemplate:
		return r.parseGo(file.Path, text)
	default:
		return erbProgram{{text: text, origin: &origin{Place: manifest.Place{File: file.Path, Line: 1}, verbatim: true}}}, nil
	}
}

func (r *Renderer) run(parsed program, f *frame) error {
	caller := r.current
	r.current = f
	defer func() { r.current = caller }()
	return parsed.run(r, f)
}

func (r *Renderer) stackLabels() map[string]any {
	labels := map[string]any{}
	for key, value := range r.options.Selector.Labels(r.options.Labels) {
		labels[key] = value
	}
	return labels
}

// withPlace returns err's problems, with place set on those that have no file.
func withPlace(err error, place manifest.Place) problem.List {
	problems := problem.From(err)
	for i := range problems {
		if problems[i].File == "" {
			problems[i].File, problems[i].Line = place.File, place.Line
		}
	}
	return problems
}
