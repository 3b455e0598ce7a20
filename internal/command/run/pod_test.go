package run

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/stack"
)

func TestPodFrom(t *testing.T) {
	var template corev1.PodTemplate
	template.Template.Name = strings.Repeat("a", 45) + "." + strings.Repeat("b", 20)
	template.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways, Containers: []corev1.Container{
		{Name: "proxy"},
		{Name: runnerName, Command: []string{"rake"}, Args: []string{"old"}, Env: []corev1.EnvVar{{Name: "A", Value: "old"}}},
	}}
	env := []corev1.EnvVar{{Name: "A", Value: "new"}, {Name: "B"}}
	pod, warnings, err := podFrom(&template, Options{Arguments: []string{"new"}, Env: env})
	if err != nil {
		t.Fatal(err)
	}
	want := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{
		{Name: "proxy"},
		{Name: runnerName, Command: []string{"rake"}, Args: []string{"new"}, Env: env},
	}}
	if diff := cmp.Diff(want, pod.Spec); diff != "" {
		t.Error(diff)
	}
	if _, marked := stack.MarkOf(pod); marked || len(warnings) != 1 || len(pod.Name) != 62 {
		t.Errorf("marked %v, warnings %q, name %s", marked, warnings, pod.Name)
	}
}
