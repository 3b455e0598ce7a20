package redact

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// minLength is the length below which a value is not masked, since it would match ordinary text.
	minLength = 4
	// longLength is the length from which a value is masked even inside a word. Shorter values
	// are masked only as whole words.
	longLength = 8
)

// index finds any of many strings in a text, at a cost that does not grow with their number.
type index struct {
	patterns sets.Set[string]
	lengths  map[string][]int // for each prefix of longLength bytes, the lengths of the patterns with it, ascending
}

func (x *index) add(patterns ...string) {
	if x.patterns == nil {
		x.patterns, x.lengths = sets.New[string](), map[string][]int{}
	}
	for _, pattern := range patterns {
		x.patterns.Insert(pattern)
		if len(pattern) < longLength {
			continue
		}
		prefix := pattern[:longLength]
		if at, found := slices.BinarySearch(x.lengths[prefix], len(pattern)); !found {
			x.lengths[prefix] = slices.Insert(x.lengths[prefix], at, len(pattern))
		}
	}
}

// mask hides the union of all matches, so that no part of two overlapping secrets shows.
func (x *index) mask(text string, public names) string {
	if len(x.patterns) == 0 {
		return text
	}
	var masked strings.Builder
	done := 0
	for start := range len(text) {
		end := x.matchEnd(text, start)
		if end == start || public.cover(text, start, end) {
			continue
		}
		if start >= done {
			masked.WriteString(text[done:start])
			masked.WriteString(Masked)
		}
		done = max(done, end)
	}
	if done == 0 {
		return text
	}
	return masked.String() + text[done:]
}

// matchEnd is where the longest match from start ends, or start if there is none.
func (x *index) matchEnd(text string, start int) int {
	if start+longLength <= len(text) {
		for _, length := range slices.Backward(x.lengths[text[start:start+longLength]]) {
			if end := start + length; end <= len(text) && x.patterns.Has(text[start:end]) {
				return end
			}
		}
	}
	if splitsWord(text, start) {
		return start
	}
	for end := min(start+longLength-1, len(text)); end >= start+minLength; end-- {
		if !splitsWord(text, end) && x.patterns.Has(text[start:end]) {
			return end
		}
	}
	return start
}

func splitsWord(text string, at int) bool {
	afterEscape := at >= 2 && text[at-2] == '\\' // the n of \n is no part of the next word
	return at > 0 && at < len(text) && isAlphanumeric(text[at-1]) && isAlphanumeric(text[at]) && !afterEscape
}

func isAlphanumeric(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
}
