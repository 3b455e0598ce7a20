package secrets

import (
	"encoding/base64"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
)

// MergeStringData moves a Secret's stringData into data, as the server would. Left to the server, a key that
// is dropped from stringData would stay in the live Secret.
func MergeStringData(secret *manifest.Object) problem.List {
	var problems problem.List
	data := map[string]any{}
	for _, field := range []string{"data", "stringData"} {
		entries, isMap := secret.Object[field].(map[string]any)
		if !isMap && secret.Object[field] != nil {
			problems = append(problems, secret.Problem(field+" is "+manifest.TypeOf(secret.Object[field]),
				"make it a map from keys to strings, with a space after each colon", field))
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			content, cause, remedy := contentOf(key, entries[key], field == "data")
			if cause != "" {
				problems = append(problems, secret.Problem(field+" key"+manifest.Shown(key, entries[key])+" "+cause, remedy, field, key))
			}
			data[key] = base64.StdEncoding.EncodeToString(content)
		}
		delete(secret.Object, field)
	}
	if len(data) > 0 {
		secret.Object["data"] = data
	}
	return problems
}

func contentOf(key string, value any, encoded bool) (content []byte, cause, remedy string) {
	text, isText := value.(string)
	switch {
	case len(validation.IsConfigMapKey(key)) > 0:
		return nil, "is not a valid key", "use up to 253 letters, digits, '-', '_' or '.'"
	case !isText:
		return nil, "holds " + manifest.TypeOf(value) + ", not a string", "put the value in quotes"
	case !encoded:
		return []byte(text), "", ""
	}
	content, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, "is not valid base64", "encode the value, or move it to stringData"
	}
	return content, "", ""
}
