package deploy

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/apply"
	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// autoscaled finds the objects that an autoscaler points at, be it the stack's or anyone's,
// and warns of templates that would fight it.
func (p *pipeline) autoscaled(ctx context.Context, steps []*step) (sets.Set[apply.Scalable], error) {
	scaled := sets.New[apply.Scalable]()
	if !slices.ContainsFunc(steps, scalable) {
		return scaled, nil
	}
	live, err := p.Cluster.List(ctx, cluster.Autoscalers.Resource(), p.Cluster.Namespace, metav1.ListOptions{})
	switch {
	case err == nil:
		for i := range live.Items {
			scaled.Insert(scaleTarget(&live.Items[i]))
		}
	case !apierrors.IsForbidden(err):
		return nil, fmt.Errorf("cannot list autoscalers: %w", p.Cluster.Explain(err))
	}
	for _, s := range steps {
		if s.Kind.GroupKind() == cluster.Autoscalers.GroupKind() {
			scaled.Insert(scaleTarget(s.Source.Unstructured))
		}
	}
	for _, s := range steps {
		replicas, _, _ := unstructured.NestedFieldNoCopy(s.Source.Object, "spec", "replicas")
		if replicas != nil && scaled.Has(apply.Scalable{Kind: s.Kind.GroupKind(), Name: s.Name}) {
			p.Progress.Warn(s.Source.Problem("it has an autoscaler, whose work each deploy undoes by setting spec.replicas",
				"remove spec.replicas; the workload then keeps its size", "spec", "replicas").Error())
		}
	}
	return scaled, nil
}

func scalable(s *step) bool {
	switch s.Kind.GroupKind() {
	case workload.Deployment, workload.StatefulSet, workload.ReplicaSet, workload.ReplicationController:
		return true
	}
	return s.Kind.Custom() && s.Kind.Namespaced
}

func scaleTarget(autoscaler *unstructured.Unstructured) apply.Scalable {
	target, _, _ := unstructured.NestedStringMap(autoscaler.Object, "spec", "scaleTargetRef")
	return apply.Scalable{Kind: schema.FromAPIVersionAndKind(target["apiVersion"], target["kind"]).GroupKind(), Name: target["name"]}
}
