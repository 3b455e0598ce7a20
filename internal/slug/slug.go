// Package slug turns branch names into names that Kubernetes accepts anywhere.
//
// Slugs name live stacks, so the slug of a name must never change from one release to the next.
package slug

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// DefaultMax leaves room for suffixes such as "-web" within a CronJob's 52 characters.
	DefaultMax = 40

	hashLength = 8
	shortest   = len("a-") + hashLength
	longest    = validation.DNS1035LabelMaxLength
)

// Make returns a DNS label of at most limit characters that starts with a letter. A name that
// already is one is returned as it is; any other ends in a hash of the whole name.
func Make(name string, limit int) (string, error) {
	switch {
	case strings.TrimSpace(name) == "":
		return "", errors.New("the name is empty, as an unset variable would leave it; give a branch name")
	case limit < shortest || limit > longest:
		return "", fmt.Errorf("a slug cannot be limited to %d characters; choose from %d to %d", limit, shortest, longest)
	case len(name) <= limit && len(validation.IsDNS1035Label(name)) == 0:
		return name, nil
	}
	stem := readable(name)
	stem = strings.TrimRight(stem[:min(len(stem), limit-hashLength-1)], "-")
	hash := sha256.Sum256([]byte(name))
	return stem + "-" + hex.EncodeToString(hash[:])[:hashLength], nil
}

// readable joins the ASCII words of name with dashes. It adds "b-" (for branch) in front if the result
// would not start with a letter.
func readable(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	})
	stem := strings.ToLower(strings.Join(words, "-"))
	if stem == "" || stem[0] < 'a' {
		return "b-" + stem
	}
	return stem
}

// Matches reports whether value is the slug of name at any length.
func Matches(name, value string) bool {
	// Make drops a dash at the end of the truncated name, so a slug can be one shorter than its limit.
	for _, limit := range []int{max(len(value), shortest), len(value) + 1} {
		if made, err := Make(name, limit); err == nil && made == value {
			return true
		}
	}
	return false
}
