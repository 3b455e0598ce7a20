// Package stack says what a stack is: its selector, the mark that it puts on its objects, and which live objects are its own.
package stack

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Selector identifies a stack within a namespace. With no pairs it is the whole namespace.
type Selector map[string]string

// ParseSelector reads "k=v,k=v" or a JSON object. It refuses whatever could select more than was meant.
func ParseSelector(text string) (Selector, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the selector is empty, as an unset variable would leave it; give key=value pairs")
	}
	pairs, err := ParseLabels(text)
	if err != nil {
		return nil, err
	}
	if len(pairs) == 0 {
		return nil, errors.New("the selector is empty; give key=value pairs")
	}
	for key, value := range pairs {
		if value == "" {
			return nil, fmt.Errorf("the value of %q is empty, as an unset variable would leave it; give it a value", key)
		}
	}
	return pairs, nil
}

// ParseLabels reads labels in a selector's syntax. Unlike a selector, they and their values may be empty.
func ParseLabels(text string) (map[string]string, error) {
	text = strings.TrimSpace(text)
	pairs := map[string]string{}
	switch {
	case text == "":
		return pairs, nil
	case strings.HasPrefix(text, "{"):
		return pairs, addJSONPairs(pairs, text)
	}
	for pair := range strings.SplitSeq(text, ",") {
		pair = strings.TrimSpace(pair)
		key, value, found := strings.Cut(pair, "=")
		switch {
		case pair == "":
			return nil, errors.New("a pair is empty, as an unset variable would leave it; write key=value,key=value")
		case strings.HasSuffix(key, "!") || strings.ContainsAny(key, "!()<>"):
			return nil, fmt.Errorf("%q is not an equality; only key=value pairs can name a stack", pair)
		case !found:
			return nil, fmt.Errorf("%q has no value; write key=value", pair)
		}
		if err := addPair(pairs, strings.TrimSpace(key), strings.TrimSpace(strings.TrimPrefix(value, "="))); err != nil {
			return nil, err
		}
	}
	return pairs, nil
}

// addJSONPairs reads token by token, because decoding into a map would hide a repeated key.
func addJSONPairs(pairs map[string]string, text string) error {
	var checked map[string]string
	if err := json.Unmarshal([]byte(text), &checked); err != nil {
		return fmt.Errorf(`not a JSON object of strings, such as {"branch":"main"}: %w`, err)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	var words []string
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil || token == nil {
			return errors.New(`not a JSON object of strings, such as {"branch":"main"}`)
		}
		if word, ok := token.(string); ok {
			words = append(words, word)
		}
	}
	for i := 0; i+1 < len(words); i += 2 {
		if err := addPair(pairs, words[i], words[i+1]); err != nil {
			return err
		}
	}
	return nil
}

func addPair(pairs map[string]string, key, value string) error {
	if len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf("%q is not a valid label key; use up to 63 letters, digits, '-', '_' or '.', after an optional prefix/", key)
	}
	if len(validation.IsValidLabelValue(value)) > 0 {
		return fmt.Errorf("%q is not a valid label value; use up to 63 letters, digits, '-', '_' or '.', "+
			"with a letter or digit at each end (`kdeploy slug NAME` makes one from a branch name)", value)
	}
	if earlier, seen := pairs[key]; seen && earlier != value {
		return fmt.Errorf("%q is given two values, %q and %q; keep one", key, earlier, value)
	}
	pairs[key] = value
	return nil
}

// String is the canonical form: pairs sorted by key. It is what marks and Leases store.
func (s Selector) String() string { return labels.Set(s).String() }

// Matches reports whether set holds every pair of the selector.
func (s Selector) Matches(set map[string]string) bool {
	for key, value := range s {
		if found, ok := set[key]; !ok || found != value {
			return false
		}
	}
	return true
}

// Labels are the stack's labels: the selector's pairs plus extra.
func (s Selector) Labels(extra map[string]string) map[string]string {
	all := make(map[string]string, len(s)+len(extra))
	maps.Copy(all, extra)
	maps.Copy(all, s)
	return all
}

// Name is how messages speak of the stack with this canonical selector.
func Name(selector string) string {
	if selector == "" {
		return "the whole-namespace stack"
	}
	return "stack " + selector
}
