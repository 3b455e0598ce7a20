package podlogs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/kube/managed"
	"github.com/kdeploy/kdeploy/internal/problem"
)

// MaskAllRuns is MaskSecrets for a caller that may quote any of a pod's runs, its events or its status.
func (r *Reader) MaskAllRuns(ctx context.Context, pod *corev1.Pod) error {
	if err := r.MaskSecrets(ctx, pod); err != nil {
		return err
	}
	return cmp.Or(r.CheckNotChanged(pod, Filter{}), r.CheckNotChanged(pod, Filter{Previous: true}))
}

// CheckNotChanged refuses to show the runs that a filter picks if their variables may hold values which a Secret
// had lost before the client read it. Those cannot be masked.
func (r *Reader) CheckNotChanged(pod *corev1.Pod, filter Filter) error {
	started := filter.earliestStart(pod)
	if started.IsZero() {
		return nil
	}
	// The start is by the node's clock, which may be behind the API server's.
	if created := pod.CreationTimestamp.Time; started.Before(created) {
		started = created
	}
	for _, name := range kube.SecretsInEnv(pod) {
		if secret := r.client.FirstMaskedSecret(pod.Namespace, name); secret != nil && r.hasUnknownOldValues(secret, started) {
			return problem.Problem{
				Object: "Pod/" + pod.Name,
				Cause:  fmt.Sprintf("its output is not shown, since Secret/%s has changed after it started, and the old values cannot be masked", name),
				Remedy: fmt.Sprintf("replace the pod, as --roll-on-config would; `kubectl logs %s` shows it unmasked", pod.Name),
			}
		}
	}
	return nil
}

func (r *Reader) hasUnknownOldValues(secret metav1.Object, since time.Time) bool {
	return slices.ContainsFunc(secret.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		if entry.Time == nil || !entry.Time.After(since) || r.MaskedOldValues != nil && r.MaskedOldValues(secret, entry.Manager, since) {
			return false
		}
		return managed.ByManager([]metav1.ManagedFieldsEntry{entry}, entry.Manager).At("data") != nil
	})
}
