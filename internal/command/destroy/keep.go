package destroy

import (
	"slices"
	"strings"

	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/slug"
)

// KeepList holds the names of the branches that are still alive.
type KeepList []string

// ParseKeepList reads branches as git prints them, or as JSON strings. Whatever it cannot be sure of refuses the
// whole list, since a misread line would destroy a stack. The error is a problem that lacks only its file.
func ParseKeepList(text string) (KeepList, error) {
	listed, isJSON := jsonNames(text)
	if !isJSON {
		var err error
		if listed, err = lineNames(text); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(listed, func(name string) bool { return name != "HEAD" }) {
		return nil, problem.Problem{
			Cause:  "the list of branches to keep is empty, as a failed command would leave it",
			Remedy: "give --keep-from the live branches, one on each line",
		}
	}
	// A name is kept under each of its readings: one too many can only keep a stack, never remove one.
	var names KeepList
	isRemote := remotesOf(listed)
	for _, name := range listed {
		names = append(names, name, branchOf(name, isRemote))
		for _, part := range strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune(`,;|"`, r) }) {
			names = append(names, part, branchOf(part, isRemote))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// branchOf takes refs/heads/, or a remote's name, off the front of a name.
func branchOf(name string, isRemote func(string) bool) string {
	first, rest, hasSlash := strings.Cut(strings.TrimPrefix(name, "refs/"), "/")
	switch {
	case first == "remotes" && hasSlash:
		return rest[strings.Index(rest, "/")+1:]
	case hasSlash && (first == "heads" || isRemote(first)):
		return rest
	}
	return name
}

// remotesOf tells a remote in fork/login from a folder in feature/login, by what else is listed.
func remotesOf(listed []string) func(first string) bool {
	// Git lists a default branch, such as main, without a slash, unless a remote's name comes first.
	// A list that mixes local and remote names has some branch both with and without origin/.
	ofRemotes := !slices.ContainsFunc(listed, func(name string) bool { return !strings.Contains(name, "/") }) ||
		slices.ContainsFunc(listed, func(name string) bool {
			branch, ofOrigin := strings.CutPrefix(name, "origin/")
			return name == "origin" || ofOrigin && slices.Contains(listed, branch)
		})
	names := slices.Sorted(slices.Values(listed))
	return func(first string) bool {
		return ofRemotes || first == "origin" || first == "upstream" || slices.ContainsFunc([]string{"", "/HEAD", "/main", "/master"}, func(suffix string) bool {
			_, found := slices.BinarySearch(names, first+suffix)
			return found
		})
	}
}

// Has reports whether value is one of the names, as written or as its slug of any length,
// whether or not the stack was named with a prefix that the list lacks.
func (k KeepList) Has(value string) bool {
	return slices.ContainsFunc(k, func(name string) bool {
		return name == value || slug.Matches(name, value) || slug.Matches("refs/heads/"+name, value) || slug.Matches("origin/"+name, value)
	})
}
