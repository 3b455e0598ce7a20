package destroy

import (
	"errors"
	"slices"
	"strings"

	"github.com/kdeploy/kdeploy/internal/slug"
)

// KeepList holds the names of the branches that are still alive.
type KeepList []string

// ParseKeepList reads a name per line. It also takes the lines of `git branch -r` and `git ls-remote`
// as they are: reading more into a line can only keep a stack, never remove one.
func ParseKeepList(text string) (KeepList, error) {
	var names KeepList
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		for _, name := range append(strings.Fields(line), line) {
			names = append(names, name)
			for _, prefix := range []string{"refs/heads/", "origin/", "remotes/origin/", "refs/remotes/origin/"} {
				if bare, had := strings.CutPrefix(name, prefix); had {
					names = append(names, bare)
				}
			}
		}
	}
	if len(names) == 0 {
		return nil, errors.New("the list of branches to keep is empty, as a failed command would leave it")
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Has reports whether value is one of the names, as written or as its slug of any length,
// whether or not the stack was named with a prefix that the list lacks.
func (k KeepList) Has(value string) bool {
	return slices.ContainsFunc(k, func(name string) bool {
		return name == value || slug.Matches(name, value) || slug.Matches("refs/heads/"+name, value) || slug.Matches("origin/"+name, value)
	})
}
