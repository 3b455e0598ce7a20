package kube

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestRequiresFindsEveryReferenceThatIsNotOptional(t *testing.T) {
	pod := fromYAML(t, `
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
  - {name: e, persistentVolumeClaim: {claimName: claim}}`)
	var got []string
	for _, need := range Requires(pod) {
		got = append(got, need.String())
	}
	slices.Sort(got)
	want := []string{
		"ConfigMap/init", "ConfigMap/key", "ConfigMap/projected", "ConfigMap/volume", "PersistentVolumeClaim/claim",
		"Secret/csi", "Secret/init", "Secret/key", "Secret/projected", "Secret/pull", "Secret/volume",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the pod needs %v, want %v", got, want)
	}
}

func TestRenameRewritesOnlyThatReference(t *testing.T) {
	cronJob := fromYAML(t, `
apiVersion: batch/v1
kind: CronJob
spec: {jobTemplate: {spec: {template: {spec: {volumes: [{name: app, configMap: {name: app}}, {name: key, secret: {secretName: app}}]}}}}}`)
	for _, reference := range References(cronJob) {
		if reference.To == (Name{Secret, "app"}) {
			reference.Set("login-app")
		}
	}
	if got, want := Requires(cronJob), []Name{{ConfigMap, "app"}, {Secret, "login-app"}}; !slices.Equal(got, want) {
		t.Errorf("it now requires %v, want %v", got, want)
	}
}

func TestExposedSecretsIncludeOptionalOnesButNoPullSecret(t *testing.T) {
	var pod corev1.Pod
	if err := yaml.Unmarshal([]byte(`
spec:
  imagePullSecrets: [{name: pull}]
  containers: [{envFrom: [{secretRef: {name: optional, optional: true}}, {configMapRef: {name: settings}}]}]
  volumes: [{secret: {secretName: mounted}}]`), &pod); err != nil {
		t.Fatal(err)
	}
	if got, want := ExposedSecrets(&pod), []string{"mounted", "optional"}; !slices.Equal(got, want) {
		t.Errorf("the pod can read %v, want %v", got, want)
	}
}
