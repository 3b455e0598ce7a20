package render

import (
	"bytes"
	"slices"
	"sort"
	"sync"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
)

// maxSpans bounds the memory spent on origins. Lines beyond it are reported as unknown.
const maxSpans = 1_000_000

// origin is the part of a template that wrote some text.
type origin struct {
	manifest.Place
	verbatim bool    // the text is copied from the template, so its lines count on from Place
	partial  *output // the text is this partial's output, which has origins of its own
}

// output is rendered text, with the origin of each piece.
type output struct {
	text       []byte
	spans      []span
	limit      int
	overflowed bool

	indexLines sync.Once
	lines      lineIndex
}

type span struct {
	offset int
	origin *origin
}

func (o *output) write(text []byte, from *origin) error {
	if len(text) == 0 {
		return nil
	}
	if o.overflowed = len(o.text)+len(text) > o.limit; o.overflowed {
		return problem.List{from.Problem("the rendered text is larger than the limit of 64 MiB in all, or 16 MiB for one partial", runawayRemedy)}
	}
	if len(o.spans) < maxSpans {
		o.spans = append(o.spans, span{len(o.text), from})
	}
	if len(text) > cap(o.text)-len(o.text) {
		o.text = slices.Grow(o.text, min(max(len(o.text), len(text)), o.limit-len(o.text))) // doubling leaves less garbage than append
	}
	o.text = append(o.text, text...)
	return nil
}

func (o *output) source(file string) manifest.Source {
	return manifest.Source{File: file, Text: o.text, Origin: func(line int) manifest.Place {
		// A line belongs to whatever wrote its first visible character.
		rest := o.text[o.index().start(line, len(o.text)):]
		if place := o.placeOf(len(o.text) - len(bytes.TrimLeft(rest, " \t"))); place.File != "" {
			return place
		}
		return manifest.Place{File: file}
	}}
}

func (o *output) placeOf(offset int) manifest.Place {
	at := sort.Search(len(o.spans), func(i int) bool { return o.spans[i].offset > offset }) - 1
	if at < 0 || at == maxSpans-1 {
		return manifest.Place{}
	}
	found := o.spans[at]
	place := found.origin.Place
	switch {
	case found.origin.partial != nil:
		return found.origin.partial.placeOf(offset - found.offset)
	case found.origin.verbatim:
		place.Line += o.index().lineOf(offset) - o.index().lineOf(found.offset)
	}
	return place
}

func (o *output) index() lineIndex {
	o.indexLines.Do(func() { o.lines = indexLines(o.text) })
	return o.lines
}
