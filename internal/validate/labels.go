package validate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/workload"
)

const (
	quoteIt  = "put the value in quotes"
	keyShape = "use up to 63 letters, digits, '-', '_' or '.', after an optional prefix/"
)

func notAString(subject string, value any) string {
	return subject + " is " + manifest.TypeOf(value) + ", not a string"
}

func (c check) labelsAndAnnotations() {
	for _, template := range append([][]string{nil}, workload.TemplatePaths(c.kind)...) {
		c.labels(workload.LabelsPath(template))
		c.annotations(slices.Concat(template, []string{"metadata", "annotations"}))
	}
	if c.kind == workload.Service || c.kind == workload.ReplicationController {
		c.labels([]string{"spec", "selector"})
	} else if workload.TemplatePaths(c.kind) != nil {
		c.labels([]string{"spec", "selector", "matchLabels"})
	}
}

func (c check) labels(path []string) {
	c.eachString("label", path, func(key, value string, at []string) {
		if len(validation.IsQualifiedName(key)) > 0 {
			c.refuse(quoted(key)+" is not a valid label key", templateHint(key, keyShape), at...)
		}
		if len(validation.IsValidLabelValue(value)) > 0 {
			c.refuse(fmt.Sprintf("label %s has the invalid value %s", quoted(key), quoted(value)), templateHint(value,
				"use up to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end; slug makes such a value from a branch's name"), at...)
		}
	})
}

func (c check) annotations(path []string) {
	size := 0
	c.eachString("annotation", path, func(key, value string, at []string) {
		if len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
			c.refuse(quoted(key)+" is not a valid annotation key", templateHint(key, keyShape), at...)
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
		at := append(path[:len(path):len(path)], key)
		if text, isText := entries[key].(string); isText {
			visit(key, text, at)
		} else {
			c.refuse(notAString(noun+" "+quoted(key), entries[key]), quoteIt, at...)
		}
	}
}

// Outside reports whether object's own labels surely do not match selector. A label that is not
// a string, or a document that is no object, leaves that open: it is a problem of its own.
func Outside(object *manifest.Object, selector stack.Selector) bool {
	value := object.Field("metadata", "labels")
	own, isMap := value.(map[string]any)
	if !isMap && value != nil || object.GetKind() == "" || object.Map("metadata") == nil {
		return false
	}
	for key, wanted := range selector {
		found, present := own[key]
		if text, isText := found.(string); !present || isText && text != wanted {
			return true
		}
	}
	return false
}

func (c check) selector() {
	if !Outside(c.object, c.Selector) {
		return
	}
	own := labels.Set{}
	for key, value := range c.object.Map("metadata", "labels") {
		own[key] = fmt.Sprint(value)
	}
	var lacking []string
	path := []string{"metadata", "labels"}
	for _, key := range slices.Sorted(maps.Keys(c.Selector)) {
		if c.object.FromEJSON {
			lacking = append(lacking, fmt.Sprintf("%q: %q", "_"+key, c.Selector[key]))
		} else if own[key] != c.Selector[key] {
			lacking = append(lacking, fmt.Sprintf("%s: %q", key, c.Selector[key]))
		}
		if own.Has(key) && own[key] != c.Selector[key] {
			path = append(path[:2], key)
		}
	}
	remedy := "set " + strings.Join(lacking, ", ") + " in its own metadata.labels"
	if c.object.FromEJSON {
		remedy = `give it "_labels": {` + strings.Join(lacking, ", ") + "}"
	}
	c.refuse(fmt.Sprintf("selector %s does not match labels %s", c.Selector, cmp.Or(own.String(), "(none)")),
		remedy+", or skip such resources with --selector-as-filter", path...)
}
