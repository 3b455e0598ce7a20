package run

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// runnerName is the container that takes the command, where a template has several.
const runnerName = "task-runner"

// podFrom builds the Pod, as a member of the template's stack.
func podFrom(template *corev1.PodTemplate, opts Options) (pod *corev1.Pod, warnings []string, err error) {
	source, object := template.Template.DeepCopy(), "PodTemplate/"+template.Name
	pod = &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: uniqueName(cmp.Or(source.Name, template.Name)), Labels: source.Labels, Annotations: source.Annotations},
		Spec:       source.Spec,
	}
	runner := runnerOf(pod)
	if runner == nil {
		return nil, nil, problem.Problem{Object: object, Cause: "has several containers and none named " + runnerName, Remedy: "give that name to the one that runs the task"}
	}
	if opts.Command != nil {
		runner.Command = opts.Command
	}
	if opts.Arguments != nil {
		runner.Args = opts.Arguments
	}
	for _, variable := range opts.Env {
		// In place, so that later variables that refer to it see the new value.
		if i := slices.IndexFunc(runner.Env, func(e corev1.EnvVar) bool { return e.Name == variable.Name }); i >= 0 {
			runner.Env[i] = variable
		} else {
			runner.Env = append(runner.Env, variable)
		}
	}
	// Always, which is the default, would run the task again and again even with nobody watching.
	if policy := pod.Spec.RestartPolicy; policy != corev1.RestartPolicyNever && (opts.Verify || policy != corev1.RestartPolicyOnFailure) {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
		warnings = append(warnings, fmt.Sprintf("%s: restartPolicy is %s; the task runs with Never, so that it runs once", object, policy))
	}
	if err := annotate(pod, template, runner.Name); err != nil {
		return nil, nil, err
	}
	return pod, warnings, nil
}

func runnerOf(pod *corev1.Pod) *corev1.Container {
	for i, container := range pod.Spec.Containers {
		if container.Name == runnerName || len(pod.Spec.Containers) == 1 {
			return &pod.Spec.Containers[i]
		}
	}
	return nil
}

func annotate(pod *corev1.Pod, template *corev1.PodTemplate, runner string) error {
	object := "PodTemplate/" + template.Name
	if text, found := annotation.TimeoutOverride.In(pod.Annotations); found {
		if _, err := annotation.ParseTimeout(text); err != nil {
			return problem.Problem{Object: object, Cause: "its pod's timeout-override is invalid: " + err.Error(), Remedy: "write one such as 90s or 15m"}
		}
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, stack.RunKey, template.Name)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, kube.DefaultContainerKey, runner)
	delete(pod.Annotations, stack.MarkKey)
	mark, marked := stack.MarkOf(template)
	if !marked {
		return nil
	}
	selector, err := stack.ParseLabels(mark)
	if err != nil {
		return problem.Problem{Object: object, Cause: fmt.Sprintf("its %s annotation is no selector: %v", stack.MarkKey, err), Remedy: "deploy it again with --adopt"}
	}
	stack.Selector(selector).Mark(pod)
	pod.Labels = stack.Selector(selector).Labels(pod.Labels)
	return nil
}

// uniqueName shortens the stem, never the random part, to fit a host name.
func uniqueName(stem string) string {
	var random [8]byte
	_, _ = rand.Read(random[:]) // It cannot fail.
	suffix := "-" + hex.EncodeToString(random[:])
	return strings.TrimRight(stem[:min(len(stem), validation.DNS1123LabelMaxLength-len(suffix))], "-.") + suffix
}
