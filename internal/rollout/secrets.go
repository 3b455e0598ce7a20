package rollout

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/problem"
)

const concurrentReads = 8

// secretReader reads the Secrets that a pod could print, whoever deployed them.
// The client has the values of each Secret that it reads masked.
type secretReader struct {
	client *cluster.Client
	known  sync.Map // the names of those that have been read
}

// learn must return before anything that the pod wrote is shown. It warns of what it could not read.
func (r *secretReader) learn(ctx context.Context, pod *corev1.Pod) (warnings []string) {
	err := parallel.Each(concurrentReads, kube.ExposedSecrets(pod), func(_ int, name string) error {
		if _, known := r.known.Load(name); known {
			return nil
		}
		secret, err := r.client.Find(ctx, cluster.Secrets, name)
		if err != nil {
			return fmt.Errorf("the values of Secret/%s could not be read, so they may not be masked in its pods' output: %w", name, err)
		}
		if secret != nil {
			r.known.Store(name, true)
		}
		return nil
	})
	for _, each := range problem.From(err) {
		warnings = append(warnings, each.Error())
	}
	return warnings
}
