package task

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/secrets"
)

const concurrentReads = 8

// learnSecrets teaches the redactor whatever the Pod could print, and warns of what it could not read.
func learnSecrets(ctx context.Context, client *cluster.Client, pod *corev1.Pod, redactor *secrets.Redactor) (warnings []string) {
	err := parallel.Each(concurrentReads, secretNames(pod.Spec), func(_ int, name string) error {
		secret, err := client.Find(ctx, cluster.Secrets, name)
		if err != nil {
			return fmt.Errorf("the values of Secret/%s could not be read, so they are not masked in the task's output: %w", name, err)
		}
		if secret != nil {
			redactor.AddSecret(secret)
		}
		return nil
	})
	for _, each := range problem.From(err) {
		warnings = append(warnings, each.Error())
	}
	return warnings
}

// secretNames lists the Secrets that a pod's containers can see, optional ones included.
func secretNames(spec corev1.PodSpec) (names []string) {
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, variable := range container.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				names = append(names, from.SecretKeyRef.Name)
			}
		}
		for _, from := range container.EnvFrom {
			if from.SecretRef != nil {
				names = append(names, from.SecretRef.Name)
			}
		}
	}
	for _, volume := range spec.Volumes {
		if volume.Secret != nil {
			names = append(names, volume.Secret.SecretName)
		}
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				names = append(names, source.Secret.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
