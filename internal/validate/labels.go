package validate

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
)

const (
	quoteRemedy = "put the value in quotes"
	keyRemedy   = "use up to 63 letters, digits, '-', '_' or '.', after an optional prefix/"
)

func notAString(subject string, value any) string {
	return subject + " is " + manifest.TypeOf(value) + ", not a string"
}

// isSecret reports whether the object is a Secret. Messages must not quote even its metadata, because
// secret values with the wrong indentation can end up there.
func (c check) isSecret() bool { return strings.EqualFold(c.kind.Kind, "Secret") }

// shown returns a space and the quoted key, or "" if the key may be part of a Secret's value.
func (c check) shown(key string, value any) string {
	if c.isSecret() {
		return manifest.Shown(key, value)
	}
	return " " + quoted(key)
}

func (c check) labelsAndAnnotations() {
	for _, template := range append([][]string{nil}, kube.TemplatePaths(c.kind)...) {
		c.labels(kube.LabelsPath(template))
		c.annotations(slices.Concat(template, []string{"metadata", "annotations"}))
	}
	if c.kind == kube.Service || c.kind == kube.ReplicationController {
		c.labels([]string{"spec", "selector"})
	} else if kube.TemplatePaths(c.kind) != nil {
		c.labels([]string{"spec", "selector", "matchLabels"})
	}
}

func (c check) labels(path []string) {
	c.eachString("label", path, func(key, value string, at []string) {
		if len(validation.IsQualifiedName(key)) > 0 {
			c.refuse("label key"+c.shown(key, value)+" is not valid", templateHint(key, keyRemedy), at...)
		}
		if len(validation.IsValidLabelValue(value)) > 0 {
			cause := "label" + c.shown(key, value) + " has an invalid value"
			if !c.isSecret() {
				cause += ", " + quoted(value)
			}
			c.refuse(cause, templateHint(value,
				"use up to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end; slug makes such a value from a branch's name"), at...)
		}
	})
}

func (c check) annotations(path []string) {
	size := 0
	c.eachString("annotation", path, func(key, value string, at []string) {
		if len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
			c.refuse("annotation key"+c.shown(key, value)+" is not valid", templateHint(key, keyRemedy), at...)
		}
		size += len(key) + len(value)
	})
	const largest = 256 << 10
	if size > largest {
		c.refuse("the annotations are larger than the 256 KiB that Kubernetes allows", "move large values to a ConfigMap", path...)
	}
}

// eachString visits the entries of the map at path, and refuses those that are not strings.
func (c check) eachString(noun string, path []string, visit func(key, value string, at []string)) {
	value := c.object.Field(path...)
	entries, isMap := value.(map[string]any)
	if !isMap && value != nil {
		c.refuse(strings.Join(path, ".")+" is "+manifest.TypeOf(value)+", not a map", "write one key: value on each line", path...)
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		at := slices.Concat(path, []string{key})
		if text, isText := entries[key].(string); isText {
			visit(key, text, at)
		} else {
			c.refuse(notAString(noun+c.shown(key, entries[key]), entries[key]), quoteRemedy, at...)
		}
	}
}
