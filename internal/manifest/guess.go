package manifest

import (
	"regexp"
	"sync"
)

var (
	kindLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^kind: +["']?([A-Z][A-Za-z0-9]{0,62})["']?\s*$`)
	})
	nameLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^metadata:\s*\n +name: +["']?([a-z0-9.-]{1,253})["']?\s*$`)
	})
)

// guessName returns the Kind/name of a document that cannot be parsed, so that an error can name it. It
// leaves out any part that is ambiguous.
func guessName(text []byte) string {
	if len(text) > maxSearched {
		return ""
	}
	kinds := kindLine().FindAllSubmatch(text, 2)
	if len(kinds) != 1 {
		return ""
	}
	if names := nameLine().FindAllSubmatch(text, 2); len(names) == 1 {
		return string(kinds[0][1]) + "/" + string(names[0][1])
	}
	return string(kinds[0][1])
}
