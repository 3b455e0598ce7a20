package deploy

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kdeploy/kdeploy/internal/apply"
	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/plan"
)

// learnAddresses replaces the placeholders by the addresses of the Services that have been written.
func (e *execution) learnAddresses(written []*Outcome) {
	for _, s := range where(written, func(s *Outcome) bool { return s.applied && s.Kind.GroupKind() == kube.Service }) {
		if i := slices.IndexFunc(e.outcomes.Aliases, func(a plan.Alias) bool { return a.Service == s.Name }); i >= 0 && plan.ClusterIP(s.Live) != "" {
			e.outcomes.Aliases[i].IP, e.outcomes.Aliases[i].Pending = plan.ClusterIP(s.Live), false
		}
	}
}

// fillAliases plans a step again if a Service has got its address since.
func (e *execution) fillAliases(ctx context.Context, applier *apply.Applier, s *Outcome) (err error) {
	source, changed := s.WithAliases(e.outcomes.Aliases)
	if pending := slices.IndexFunc(e.outcomes.Aliases, func(a plan.Alias) bool { return a.Pending }); pending >= 0 && s.HasAliases() {
		return s.Source.Problem(fmt.Sprintf("its pods need the cluster IP of Service/%s, which has none", e.outcomes.Aliases[pending].Service), "deploy again")
	}
	if changed {
		s.Change, err = applier.WithSource(ctx, s.Change, source)
	}
	return err
}

// checkAliases fails the deploy if it leaves a pod whose alias leads to an address that is no longer its Service's.
// That address may be given to another stack.
func (e *execution) checkAliases(ctx context.Context) error {
	return parallel.Each(e.Cluster.Concurrency, where(e.outcomes.Steps, (*Outcome).MayKeepOldAliases), func(_ int, s *Outcome) error {
		podLabels, _, _ := unstructured.NestedStringMap(s.Live.Object, "spec", "selector", "matchLabels")
		if len(podLabels) == 0 {
			return nil
		}
		pods, err := e.Cluster.List(ctx, cluster.Pods.Resource(), e.Cluster.Namespace, metav1.ListOptions{LabelSelector: labels.Set(podLabels).String()})
		if apierrors.IsForbidden(err) {
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot check the host aliases of %s: %w", s.Ref(), e.Cluster.Explain(err))
		}
		for _, pod := range pods.Items {
			if finished, _ := kube.Finished(&pod); finished || pod.GetDeletionTimestamp() != nil {
				continue
			}
			own := plan.AliasesIn(s.OwnPodSpec())
			for _, alias := range plan.AliasesIn(kube.MapAt(pod.Object, "spec")) {
				if !slices.ContainsFunc(slices.Concat(e.outcomes.Aliases, own), func(a plan.Alias) bool { return a.IP == alias.IP && a.Hostnames[0] == alias.Hostnames[0] }) {
					return s.Source.Problem(
						fmt.Sprintf("Pod/%s was not replaced, and its host alias for %s leads to %s, which is no longer that Service's address", pod.GetName(), alias.Hostnames[0], alias.IP),
						"delete its old pods, or let its rollout go on, and deploy again")
				}
			}
		}
		return nil
	})
}
