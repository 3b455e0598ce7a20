package input

import (
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/redact"
	"github.com/kdeploy/kdeploy/internal/secrets"
)

// decryptSOPS is what every file passes through as it is read. What was encrypted is masked from then on.
func (l *loader) decryptSOPS(ctx context.Context, path string, text []byte) ([]byte, error) {
	plain, values, err := secrets.DecryptSOPS(ctx, path, text)
	if plain == nil {
		return text, err
	}
	l.encrypted[path] = values
	for _, value := range values {
		l.Redactor.Add(value)
	}
	return plain, nil
}

// refuseToPrintEncrypted refuses each object that holds a value which SOPS had encrypted, and text if it holds
// one elsewhere, as in a comment. Masking them would give a manifest that someone might apply.
func (l *loader) refuseToPrintEncrypted(objects []*manifest.Object, text string) {
	const remedy = "`kdeploy diff` shows what a deploy would change, with such values masked"
	refused := false
	for _, file := range slices.Sorted(maps.Keys(l.encrypted)) {
		values := l.encrypted[file]
		var redactor redact.Redactor
		redactor.Public(l.publicWords()...)
		for _, value := range values {
			redactor.Add(value)
		}
		for _, object := range objects {
			isSecret := kube.KindOf(object.Unstructured) == kube.Secret
			// Masking passes over short values, but in a Secret even those are no coincidence.
			shows := func(text string) bool {
				text = strings.TrimSpace(text)
				decoded, _ := base64.StdEncoding.DecodeString(text)
				return redactor.Mask(text) != text || isSecret && text != "" &&
					(slices.Contains(values, text) || len(decoded) > 0 && slices.Contains(values, string(decoded)) || redactor.Mask(string(decoded)) != string(decoded))
			}
			if object.File == file || slices.ContainsFunc(slices.Collect(kube.StringsIn(object.Object)), shows) {
				refused = true
				l.problems = append(l.problems, object.Problem("render would print a value that is encrypted in "+file, remedy))
			}
		}
		if !refused && redactor.Mask(text) != text {
			l.problems = append(l.problems, manifest.Place{File: file}.Problem("render would print a value that is encrypted here", remedy))
		}
	}
}
