package kube

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// PVCPrefixes are the names of the PVCs that a StatefulSet makes, less their ordinals. Any other object has none.
func PVCPrefixes(object *unstructured.Unstructured) (prefixes []string) {
	if object == nil || KindOf(object) != StatefulSet {
		return nil
	}
	for _, template := range ItemsAt(object.Object, "spec", "volumeClaimTemplates") {
		prefixes = append(prefixes, StringAt(template, "metadata", "name")+"-"+object.GetName()+"-")
	}
	return prefixes
}

// HasOrdinalAfter reports whether name is prefix and then a number.
func HasOrdinalAfter(name, prefix string) bool {
	ordinal, found := strings.CutPrefix(name, prefix)
	_, err := strconv.ParseUint(ordinal, 10, 32)
	return found && err == nil
}
