package secrets

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
)

// metadata sets the Secret's labels or annotations, which may be written as a JSON object or as a string
// that holds one. `ejson encrypt` encrypts nested values even under a key that starts with an underscore,
// so each value may be plain or encrypted.
func (f *ejsonFile) metadata(secret *manifest.Object, field string, value any) (ok bool) {
	path := []string{"metadata", field}
	text, isText := value.(string)
	// A string that is JSON already is rendered entry by entry, so that a binding cannot add entries.
	renderEntries := !isText || json.Valid([]byte(text))
	if isText {
		if !renderEntries {
			if text, ok = f.render(secret, text, path...); !ok {
				return false
			}
		}
		var problems problem.List
		if value, _, problems = manifest.ParseJSON("", []byte(text)); len(problems) > 0 {
			value = text
		}
	}
	if value == nil {
		return true
	}
	entries, ok := value.(map[string]any)
	if !ok {
		f.Problems = append(f.Problems, secret.Problem("_"+field+" is neither a JSON object nor a string that holds one",
			fmt.Sprintf(`write "_%s": {"_key": "value"}`, field), path...))
		return false
	}
	before := len(f.Problems)
	fields := make(map[string]any, len(entries))
	for _, written := range slices.Sorted(maps.Keys(entries)) {
		at := []string{"metadata", field, written}
		key, entry := strings.TrimPrefix(written, "_"), entries[written]
		if renderEntries {
			key, _ = f.render(secret, key, at...)
		}
		if text, isText := entry.(string); isText {
			if isEncrypted(text) && f.decrypter == nil {
				f.hasEncryptedMetadata = true
				if wanted, selected := f.Selector[key]; selected && field == "labels" {
					fields[key] = wanted
				}
				continue
			}
			if text = f.decryptEntry(secret, key, text, at); renderEntries {
				text, _ = f.render(secret, text, at...)
			}
			entry = text
		}
		if _, taken := fields[key]; taken {
			f.Problems = append(f.Problems, secret.Problem(fmt.Sprintf("_%s has %q twice", field, key), "keep one", at...))
		}
		fields[key] = entry
	}
	secret.Map("metadata")[field] = fields
	return len(f.Problems) == before
}

func (f *ejsonFile) decryptEntry(secret *manifest.Object, key, text string, path []string) string {
	if !isEncrypted(text) {
		return text
	}
	plaintext, err := f.decrypt(text)
	if err != nil {
		f.Problems = append(f.Problems, secret.Problem(fmt.Sprintf("the value of %q %s", key, cannotDecrypt), reencryptRemedy, path...))
	}
	return plaintext
}

// render expands text if the file is a template. It returns text unchanged if that fails.
func (f *ejsonFile) render(secret *manifest.Object, text string, path ...string) (rendered string, ok bool) {
	if f.Render == nil {
		return text, true
	}
	rendered, err := f.Render(text)
	for _, each := range problem.From(err) {
		f.Problems = append(f.Problems, secret.Problem(each.Cause, each.Remedy, path...))
	}
	if err != nil {
		return text, false
	}
	return rendered, true
}
