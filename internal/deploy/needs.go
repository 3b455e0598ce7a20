package deploy

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// noteNeeds tells the scope which configuration the stack's pods will use after the deploy: that of
// the templates, and that of the pods which the deploy leaves as they are.
func (p *pipeline) noteNeeds(ctx context.Context, plan *plan, live inventory.Inventory) error {
	if !slices.ContainsFunc(live.Objects, func(o inventory.Object) bool {
		return prune.IsConfiguration(o.Kind) && !plan.scope.Deployed.Has(o.GetUID())
	}) {
		return nil
	}
	for _, s := range plan.steps {
		plan.scope.Need(s.Ref(), s.Source.Unstructured)
		if s.Live == nil {
			continue
		}
		lingers := leavesOldPods(s.Source.Unstructured)
		if lingers || s.Action == result.Unchanged || stack.DeployMethodOverride.Of(s.Source) == stack.MethodCreate {
			plan.scope.Need(s.Ref(), s.Live)
		}
		if !lingers {
			continue
		}
		selector, _, _ := unstructured.NestedStringMap(s.Live.Object, "spec", "selector", "matchLabels")
		pods, err := p.Cluster.List(ctx, cluster.Pods.Resource(), p.Cluster.Namespace, metav1.ListOptions{LabelSelector: stack.Selector(selector).String()})
		if apierrors.IsForbidden(err) {
			continue // the inventory has named the kinds that this account cannot see
		} else if err != nil {
			return fmt.Errorf("cannot list the pods of %s: %w", s.Ref(), p.Cluster.Explain(err))
		}
		for i := range pods.Items {
			plan.scope.Need(s.Ref(), &pods.Items[i])
		}
	}
	return nil
}

// leavesOldPods reports whether a workload can pass its rollout while pods of an earlier revision remain.
func leavesOldPods(object *unstructured.Unstructured) bool {
	if kind := workload.KindOf(object); kind != workload.Deployment && kind != workload.StatefulSet && kind != workload.DaemonSet {
		return kind == workload.ReplicaSet // which never replaces its pods
	}
	paused, _, _ := unstructured.NestedBool(object.Object, "spec", "paused")
	strategy, _, _ := unstructured.NestedString(object.Object, "spec", "updateStrategy", "type")
	partition, _, _ := unstructured.NestedInt64(object.Object, "spec", "updateStrategy", "rollingUpdate", "partition")
	required := stack.RequiredRollout.Of(object)
	return paused || partition > 0 || required != "full" && (required != "" || strategy == "OnDelete")
}
