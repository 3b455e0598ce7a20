package plan

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// addReferences tells the scope what the stack's pods will use after the deploy: what the templates require,
// and what those live objects do whose pods the deploy leaves as they are.
func addReferences(scope *prune.Scope, steps []Step) {
	for _, s := range steps {
		scope.AddReferences(s.Ref(), s.Source.Unstructured)
		notUpdated := s.Action == result.Unchanged || annotation.DeployMethodOverride.Of(s.Source) == annotation.MethodCreate
		if s.Live != nil && (notUpdated || leavesOldPods(s.Source.Unstructured)) {
			scope.AddReferences(s.Ref(), s.Live)
		}
	}
}

// addReferencesOfOldPods reads the pods that can outlast their workload's rollout.
func addReferencesOfOldPods(ctx context.Context, client *cluster.Client, scope *prune.Scope, steps []Step) error {
	for _, s := range steps {
		if s.Live == nil || !leavesOldPods(s.Source.Unstructured) {
			continue
		}
		selector, _, _ := unstructured.NestedStringMap(s.Live.Object, "spec", "selector", "matchLabels")
		pods, err := client.List(ctx, cluster.Pods.Resource(), client.Namespace, metav1.ListOptions{LabelSelector: stack.Selector(selector).String()})
		if apierrors.IsForbidden(err) {
			continue // the search has warned of the kinds that the user may not list
		} else if err != nil {
			return fmt.Errorf("cannot list the pods of %s: %w", s.Ref(), client.Explain(err))
		}
		for i := range pods.Items {
			scope.AddReferences(s.Ref(), &pods.Items[i])
		}
	}
	return nil
}

// leavesOldPods reports whether a workload can pass its rollout while pods of an earlier revision remain.
func leavesOldPods(object *unstructured.Unstructured) bool {
	if kind := kube.KindOf(object); kind != kube.Deployment && kind != kube.StatefulSet && kind != kube.DaemonSet {
		return kind == kube.ReplicaSet // which never replaces its pods
	}
	paused, _, _ := unstructured.NestedBool(object.Object, "spec", "paused")
	strategy, _, _ := unstructured.NestedString(object.Object, "spec", "updateStrategy", "type")
	partition, _, _ := unstructured.NestedInt64(object.Object, "spec", "updateStrategy", "rollingUpdate", "partition")
	required := annotation.RequiredRollout.Of(object)
	return paused || partition > 0 || required != "full" && (required != "" || strategy == "OnDelete")
}
