package render

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
)

const (
	currentSHA   = "current_sha"
	namespace    = "namespace"
	bindingForms = `write key=value,key=value ("key=a,b" in double quotes keeps a comma), a JSON object, or @FILE`
)

// bindingsOf lays the user's bindings over the built-in ones, and those over the selector's pairs.
func bindingsOf(options Options, reader *manifest.Reader) (map[string]any, problem.List) {
	bindings := map[string]any{currentSHA: nil, namespace: nil}
	for key, value := range options.Selector {
		bindings[key] = value
	}
	for key, value := range map[string]string{currentSHA: options.CurrentSHA, namespace: options.Namespace, "deployment_id": deploymentID(options)} {
		if value != "" {
			bindings[key] = value
		}
	}
	var problems problem.List
	for i, word := range options.Bindings {
		given, err := parseBindings(word, reader)
		// The word may hold a secret, so it is named by its position.
		problems = append(problems, placed(err, manifest.Place{File: fmt.Sprintf("--bindings (word %d)", i+1)})...)
		deepMerge(bindings, given)
	}
	return bindings, problems
}

func deploymentID(options Options) string {
	if options.TaskID != "" {
		return options.TaskID
	}
	var random [8]byte
	_, _ = rand.Read(random[:]) // it never fails
	if options.CurrentSHA == "" {
		return hex.EncodeToString(random[:])
	}
	return fmt.Sprintf("%.8s-%x", options.CurrentSHA, random[:4])
}

func parseBindings(word string, reader *manifest.Reader) (map[string]any, error) {
	trimmed := strings.TrimSpace(word)
	switch {
	case trimmed == "":
		return nil, nil
	case strings.HasPrefix(word, "@"):
		return bindingsFile(word[1:], reader)
	case trimmed[0] == '{' || trimmed[0] == '[' || trimmed[0] != '"' && json.Valid([]byte(word)):
		value, _, problems := manifest.ParseJSON("", []byte(word))
		if len(problems) > 0 {
			return nil, problems
		}
		return asBindings(value, "")
	}
	return parsePairs(word)
}

func bindingsFile(path string, reader *manifest.Reader) (map[string]any, error) {
	place := manifest.Place{File: path}
	if !slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(path))) {
		return nil, place.Problem("a bindings file must be JSON or YAML", "name it *.json, *.yaml or *.yml")
	}
	text, err := reader.File(path)
	if err != nil {
		return nil, err
	}
	documents, problems := manifest.Data(manifest.Source{File: path, Text: text})
	switch {
	case len(problems) > 0:
		return nil, problems
	case len(documents) == 0:
		return nil, nil
	case len(documents) > 1:
		return nil, place.Problem("a bindings file holds several documents", "keep one, or give each a file of its own")
	}
	return asBindings(documents[0], path)
}

func asBindings(value any, file string) (map[string]any, error) {
	bindings, ok := value.(map[string]any)
	if !ok {
		return nil, manifest.Place{File: file}.Problem("the bindings are "+manifest.TypeOf(value), "give a map from names to values")
	}
	return bindings, nil
}

// parsePairs reads one CSV record. encoding/csv would end it at a line break and drop the rest.
func parsePairs(word string) (map[string]any, error) {
	bindings := map[string]any{}
	for rest, more := word, true; more; {
		var field string
		var err error
		if field, rest, more, err = cutField(rest); err != nil {
			return nil, problem.Problem{Cause: err.Error(), Remedy: bindingForms}
		}
		key, value, hasValue := strings.Cut(field, "=")
		if key = strings.TrimSpace(key); key == "" {
			return nil, problem.Problem{Cause: "a key is blank", Remedy: bindingForms}
		}
		if bindings[key] = nil; hasValue {
			bindings[key] = value
		}
	}
	return bindings, nil
}

func cutField(text string) (field, rest string, more bool, err error) {
	misplaced := errors.New("a double quote is unmatched or misplaced")
	quoted, isQuoted := strings.CutPrefix(strings.TrimLeft(text, " "), `"`)
	if !isQuoted {
		if field, rest, more = strings.Cut(text, ","); strings.Count(field, `"`)%2 == 1 {
			return "", "", false, misplaced
		}
		return field, rest, more, nil
	}
	var pieces []string
	for doubled := true; doubled; {
		piece, after, closed := strings.Cut(quoted, `"`)
		if !closed {
			return "", "", false, misplaced
		}
		pieces = append(pieces, piece)
		quoted, doubled = strings.CutPrefix(after, `"`)
	}
	if rest, more = strings.CutPrefix(quoted, ","); !more && rest != "" {
		return "", "", false, misplaced
	}
	return strings.Join(pieces, `"`), rest, more, nil
}

func deepMerge(into, from map[string]any) {
	for key, value := range from {
		earlier, wasMap := into[key].(map[string]any)
		if later, isMap := value.(map[string]any); isMap && wasMap {
			deepMerge(earlier, later)
		} else {
			into[key] = value
		}
	}
}

// missingBinding says that name, the last part of path, is not among the keys of within.
func missingBinding(path, name string, within map[string]any) problem.Problem {
	found := problem.Problem{Cause: fmt.Sprintf("binding %q is not set", path), Remedy: "pass it with --bindings"}
	if nearest := problem.Nearest(name, slices.Collect(maps.Keys(within))); nearest != "" {
		found.Remedy = fmt.Sprintf("did you mean %q? If not, %s", nearest, found.Remedy)
	}
	return found
}

// noValue says that the named built-in binding, or else some other value, is null.
func noValue(name string) problem.Problem {
	switch name {
	case currentSHA:
		return problem.Problem{Cause: currentSHA + " has no value", Remedy: "pass --current-sha"}
	case namespace:
		return problem.Problem{Cause: namespace + " has no value", Remedy: "name the namespace with -n"}
	}
	return problem.Problem{Cause: "the value is null or not set", Remedy: `pass it with --bindings, or add | default "…"`}
}
