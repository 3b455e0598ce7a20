package prune

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestNeedsFindsEveryReferenceThatIsNotOptional(t *testing.T) {
	var pod unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(`
apiVersion: v1
kind: Pod
spec:
  imagePullSecrets: [{name: pull}]
  initContainers:
  - envFrom: [{configMapRef: {name: init}}, {secretRef: {name: init}}]
  containers:
  - name: main
    env:
    - {name: A, valueFrom: {configMapKeyRef: {name: key, key: a}}}
    - {name: B, valueFrom: {secretKeyRef: {name: key, key: b}}}
    - {name: C, valueFrom: {secretKeyRef: {name: optional, key: c, optional: true}}}
  volumes:
  - {name: a, configMap: {name: volume}}
  - {name: b, secret: {secretName: volume}}
  - {name: c, projected: {sources: [{secret: {name: projected}}, {configMap: {name: projected}}]}}
  - {name: d, csi: {nodePublishSecretRef: {name: csi}}}
  - {name: e, persistentVolumeClaim: {claimName: claim}}`), &pod); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, need := range Needs(&pod) {
		got = append(got, need.Kind.Kind+"/"+need.Name)
	}
	slices.Sort(got)
	want := []string{
		"ConfigMap/init", "ConfigMap/key", "ConfigMap/projected", "ConfigMap/volume",
		"Secret/csi", "Secret/init", "Secret/key", "Secret/projected", "Secret/pull", "Secret/volume",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the pod needs %v, want %v", got, want)
	}
}
