package kube

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func workloadWith(t *testing.T, annotations, podSpec string) *unstructured.Unstructured {
	t.Helper()
	return fromYAML(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {annotations: {"+annotations+"}}, spec: {template: {spec: {"+podSpec+"}}}}")
}

func TestPodsReadOnlyTheKeysThatTheyUse(t *testing.T) {
	config := &unstructured.Unstructured{Object: map[string]any{"data": map[string]any{"a": "1", "b": "2"}, "binaryData": map[string]any{"bin": "Mw=="}}}
	const whole, listed = ", volumes: [{name: v, configMap: {name: c}}]", ", volumes: [{name: v, secret: {secretName: c, items: [{key: a, path: etc/a}, {key: b, path: etcetera}]}}]"
	for podSpec, want := range map[string]string{
		"containers: [{env: [{valueFrom: {configMapKeyRef: {name: c, key: a}}}]}]":                                                   "a",
		"initContainers: [{env: [{valueFrom: {secretKeyRef: {name: c, key: b, optional: true}}}]}]":                                  "b optional",
		"containers: [{envFrom: [{configMapRef: {name: c}}]}]":                                                                       "a b",
		"containers: [{volumeMounts: [{name: v}]}]" + whole:                                                                          "a b bin",
		"containers: [{name: unmounted}]" + whole:                                                                                    "a b bin",
		"containers: [{volumeMounts: [{name: v, subPath: bin}, {name: other}]}]" + whole:                                             "bin",
		"containers: [{volumeMounts: [{name: v, subPath: a}]}], initContainers: [{volumeMounts: [{name: v}]}]" + whole:               "a b bin",
		"containers: [{volumeMounts: [{name: v, subPathExpr: $(X)}]}]" + whole:                                                       "a b bin",
		"containers: [{volumeMounts: [{name: v}]}]" + listed:                                                                         "a b",
		"containers: [{volumeMounts: [{name: v, subPath: etc}]}]" + listed:                                                           "a",
		"volumes: [{name: v, projected: {sources: [{configMap: {name: c, optional: true, items: [{key: bin, path: x}]}}]}}]":         "bin optional",
		"containers: [{env: [{valueFrom: {secretKeyRef: {name: c, key: bin}}}], envFrom: [{secretRef: {name: c, optional: true}}]}]": "a b bin",
		"imagePullSecrets: [{name: c}]":                                                                                              "",
	} {
		var got []string
		for _, use := range ConfigUses(workloadWith(t, "", podSpec)) {
			if got = append(got, slices.Sorted(maps.Keys(use.Values(config)))...); !use.Required {
				got = append(got, "optional")
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s\nreads %q, want %q", podSpec, got, want)
		}
	}
}

func TestReloaderCoversOnlyWhatItIsAskedTo(t *testing.T) {
	config := &unstructured.Unstructured{Object: map[string]any{"kind": "ConfigMap", "metadata": map[string]any{"name": "settings"}}}
	for annotations, want := range map[string]bool{
		"":                                     false,
		"reloader.stakater.com/auto: 'true'":   true,
		"reloader.stakater.com/auto: 'false'":  false,
		"reloader.stakater.com/search: 'true'": false,
		"configmap.reloader.stakater.com/auto: 'true'":          true,
		"secret.reloader.stakater.com/auto: 'true'":             false,
		"configmap.reloader.stakater.com/reload: 'a, settings'": true,
		"configmap.reloader.stakater.com/reload: 'setting,('":   false,
	} {
		if got := HasReloader(workloadWith(t, annotations, ""), config); got != want {
			t.Errorf("%s: got %t", annotations, got)
		}
	}
}
