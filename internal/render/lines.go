package render

import (
	"bytes"
	"sort"
)

// lineIndex holds the offset of each line break in a text.
type lineIndex []int32

func indexLines(text []byte) lineIndex {
	breaks := make(lineIndex, 0, bytes.Count(text, []byte("\n")))
	for offset, b := range text {
		if b == '\n' {
			breaks = append(breaks, int32(offset))
		}
	}
	return breaks
}

func (x lineIndex) lineOf(offset int) int {
	return 1 + sort.Search(len(x), func(i int) bool { return int(x[i]) >= offset })
}

// start is the offset at which line begins, or end if there is no such line.
func (x lineIndex) start(line, end int) int {
	switch {
	case line <= 1:
		return 0
	case line-2 < len(x):
		return int(x[line-2]) + 1
	}
	return end
}
