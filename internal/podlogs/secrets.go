package podlogs

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/problem"
)

const concurrentReads = 8

// MaskSecrets reads the Secrets that a pod can see, whoever deployed them: the client masks the values of
// every Secret that it reads. It must return before any of the pod's output is shown. It returns a warning for
// each Secret that it could not read.
func (r *Reader) MaskSecrets(ctx context.Context, pod *corev1.Pod) (warnings []string) {
	err := parallel.Each(concurrentReads, kube.ExposedSecrets(pod), func(_ int, name string) error {
		if _, known := r.maskedSecrets.Load(name); known {
			return nil
		}
		secret, err := r.client.Find(ctx, cluster.Secrets, name)
		if err != nil {
			return fmt.Errorf("the values of Secret/%s could not be read, so they may not be masked in its pods' output: %w", name, err)
		}
		if secret != nil {
			r.maskedSecrets.Store(name, true)
		}
		return nil
	})
	for _, each := range problem.From(err) {
		warnings = append(warnings, each.Error())
	}
	return warnings
}
