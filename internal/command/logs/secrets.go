package logs

import (
	"context"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/history"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// stackSecrets are the Secrets that a stack's pods may print. The client masks the values of each that it reads.
type stackSecrets struct {
	client  *cluster.Client
	record  lease.Record
	asked   sets.Set[string] // by name, whether or not they could be read
	readErr error            // of a stored revision
}

// readStackSecrets reads the stack's own Secrets, and the earlier values in its stored revisions, as far as the user may.
// podlogs withholds the output of a pod whose own Secrets cannot be read.
func readStackSecrets(ctx context.Context, client *cluster.Client, record lease.Record) *stackSecrets {
	s := &stackSecrets{client: client, record: record, asked: sets.New[string]()}
	_, _ = client.List(ctx, cluster.Secrets.Resource(), client.Namespace, metav1.ListOptions{LabelSelector: record.Selector})
	stored := map[lease.BundleRef]lease.Deploy{}
	for _, deploy := range record.History.Deploys {
		if deploy.IsStored() {
			stored[deploy.Bundle] = deploy
		}
	}
	s.readErr = parallel.Each(client.Concurrency, slices.Collect(maps.Values(stored)), func(_ int, deploy lease.Deploy) error {
		_, err := history.Load(ctx, client, record.ID, deploy)
		return err
	})
	return s
}

// readFor reads the Secrets that a pod uses.
func (s *stackSecrets) readFor(ctx context.Context, pod *unstructured.Unstructured) {
	for _, reference := range kube.References(pod) {
		name := reference.To.Name
		if reference.Exposed && reference.To.Kind == kube.Secret && !s.asked.Has(name) && s.client.FirstMaskedSecret(pod.GetNamespace(), name) == nil {
			s.asked.Insert(name)
			_, _ = s.client.Find(ctx, cluster.Secrets, name)
		}
	}
}

// areStored implements podlogs.Reader.MaskedOldValues.
func (s *stackSecrets) areStored(secret metav1.Object, manager string, since time.Time) bool {
	return manager == stack.FieldManager && s.record.Pairs().Marked(secret) && s.allStoredSince(since)
}

// allStoredSince reports whether every revision that has been live since a time was read.
func (s *stackSecrets) allStoredSince(since time.Time) bool {
	deploys := s.record.History.Deploys
	for i, deploy := range slices.Backward(deploys) {
		if s.readErr != nil || !deploy.IsStored() || i+1 < len(deploys) && deploys[i+1].Number != deploy.Number+1 {
			return false
		}
		if deploy.Time.Before(since) || deploy.Number == 1 {
			return true
		}
	}
	return false
}
