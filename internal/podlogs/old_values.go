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

// MaskLastRuns is MaskSecrets for a caller that quotes a pod's status, or its current and previous logs.
func (r *Reader) MaskLastRuns(ctx context.Context, pod *corev1.Pod) error {
	if err := r.MaskSecrets(ctx, pod); err != nil {
		return err
	}
	return r.CheckNotChanged(pod, Filter{}, Filter{Previous: true})
}

// CheckNotChanged refuses to show the runs that the filters pick if their variables may hold values which a Secret
// had lost before the client read it. Those cannot be masked.
func (r *Reader) CheckNotChanged(pod *corev1.Pod, filters ...Filter) error {
	for _, use := range r.changedSinceCreation(pod) {
		for _, filter := range filters {
			if started := filter.start(use.container); !started.IsZero() && r.hasUnknownOldValues(use.secret, started) {
				return problem.Problem{
					Object: "Pod/" + pod.Name,
					Cause:  fmt.Sprintf("its output is not shown, since Secret/%s has changed after it started, and the old values cannot be masked", use.secret.GetName()),
					Remedy: fmt.Sprintf("replace the pod, as --roll-on-config would; `kubectl logs %s` shows it unmasked", pod.Name),
				}
			}
		}
	}
	return nil
}

// OldValuesUntil is the time up to which a pod's events may quote old values, from runs that its status no longer
// shows. It is zero if none may.
func (r *Reader) OldValuesUntil(pod *corev1.Pod) (until time.Time) {
	for _, use := range r.changedSinceCreation(pod) {
		known := cmp.Or(Filter{Previous: true}.start(use.container), Filter{}.start(use.container))
		if use.container.RestartCount > 0 && known.After(until) {
			until = known
		}
	}
	return until
}

// secretUse is a container that takes variables from a Secret.
type secretUse struct {
	container corev1.ContainerStatus
	secret    metav1.Object
}

// changedSinceCreation goes by the API server's clock alone, so a node whose clock is behind hides no new pod's output.
func (r *Reader) changedSinceCreation(pod *corev1.Pod) (uses []secretUse) {
	for _, name := range kube.ExposedSecrets(pod) {
		secret := r.client.FirstMaskedSecret(pod.Namespace, name)
		if secret == nil || !r.hasUnknownOldValues(secret, pod.CreationTimestamp.Time) {
			continue
		}
		for _, container := range kube.Containers(pod) {
			if slices.Contains(kube.SecretsInEnv(pod, container.Name), name) {
				uses = append(uses, secretUse{container, secret})
			}
		}
	}
	return uses
}

func (r *Reader) hasUnknownOldValues(secret metav1.Object, since time.Time) bool {
	return slices.ContainsFunc(secret.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		if entry.Time == nil || !entry.Time.After(since) || r.MaskedOldValues != nil && r.MaskedOldValues(secret, entry.Manager, since) {
			return false
		}
		fields := managed.ByManager([]metav1.ManagedFieldsEntry{entry}, entry.Manager)
		return fields.At("data") != nil || fields.At("stringData") != nil
	})
}
