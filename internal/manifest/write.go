package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"
)

// OneLine writes value as JSON that is also YAML, and so fits at any indentation.
func OneLine(value any) (string, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	var line strings.Builder
	for _, r := range strings.TrimSuffix(encoded.String(), "\n") {
		if unicode.IsControl(r) || r == '\ufeff' || r == '\ufffe' || r == '\uffff' {
			fmt.Fprintf(&line, `\u%04x`, r) // JSON allows these raw, and YAML does not
		} else {
			line.WriteRune(r)
		}
	}
	return line.String(), nil
}

// YAML writes the object as a document that reads back the same.
func (o *Object) YAML() (string, error) {
	if text, err := yaml.Marshal(o.Object); err == nil {
		// The library garbles some rare strings, such as a key named <<.
		if again, _ := Fragments(Source{Text: text}); len(again) == 1 && reflect.DeepEqual(again[0], o.Object) {
			return string(text), nil
		}
	}
	line, err := OneLine(o.Object)
	return line + "\n", err
}
