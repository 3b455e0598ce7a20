package run

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/problem"
)

// noTraffic is a readiness gate whose condition nothing sets. A Pod that is never ready is no Service's endpoint.
const noTraffic corev1.PodConditionType = "kdeploy/receives-traffic"

// checkSelectors makes sure that the labels which the Pod gains from its stack do not also make it part
// of the application: an endpoint of a Service, or a pod for a controller to adopt and delete.
func checkSelectors(ctx context.Context, client *cluster.Client, pod *corev1.Pod, template *corev1.PodTemplate) (warnings []string, err error) {
	if maps.Equal(pod.Labels, template.Template.Labels) {
		return nil, nil
	}
	pod.Spec.ReadinessGates = append(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: noTraffic})

	resources := []schema.GroupVersionResource{
		corev1.SchemeGroupVersion.WithResource("services"),
		corev1.SchemeGroupVersion.WithResource("replicationcontrollers"),
		appsv1.SchemeGroupVersion.WithResource("replicasets"),
		appsv1.SchemeGroupVersion.WithResource("daemonsets"),
	}
	found := make([][]string, len(resources))
	err = parallel.Each(len(resources), resources, func(i int, resource schema.GroupVersionResource) error {
		// A Deployment's ReplicaSets select by a hash that the Pod does not have.
		list, err := client.List(ctx, resource, client.Namespace, metav1.ListOptions{LabelSelector: "!" + appsv1.DefaultDeploymentUniqueLabelKey})
		if err != nil {
			found[i] = []string{fmt.Sprintf("could not check whether any of the %s select the task's Pod: %v", resource.Resource, err)}
			return nil //nolint:nilerr // A user that may only run tasks must be able to.
		}
		found[i], err = checkSelecting(list.Items, pod)
		return err
	})
	return slices.Concat(found...), problem.From(err).Err()
}

// checkSelecting warns of the Services that will list the Pod all the same, and refuses the controllers that would take it.
func checkSelecting(objects []unstructured.Unstructured, pod *corev1.Pod) (warnings []string, err error) {
	var problems problem.List
	for _, object := range objects {
		if !selects(&object, pod.Labels) {
			continue
		}
		name := object.GetKind() + "/" + object.GetName()
		if object.GetKind() != "Service" {
			problems = append(problems, problem.Problem{
				Object: name,
				Cause:  fmt.Sprintf("would adopt the task's Pod, whose labels are %s, and could delete it or a replica in its place", labels.Set(pod.Labels)),
				Remedy: "give its spec.selector a label that only its own pods have",
			})
		} else if unready, _, _ := unstructured.NestedBool(object.Object, "spec", "publishNotReadyAddresses"); unready {
			warnings = append(warnings, name+" selects the task's Pod and publishes unready addresses, so the task may receive its traffic")
		}
	}
	return warnings, problems.Err()
}

func selects(object *unstructured.Unstructured, set labels.Set) bool {
	if plain, _, err := unstructured.NestedStringMap(object.Object, "spec", "selector"); err == nil {
		return len(plain) > 0 && labels.SelectorFromSet(plain).Matches(set)
	}
	fields, _, _ := unstructured.NestedMap(object.Object, "spec", "selector")
	var written metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &written) != nil {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(&written)
	return err == nil && selector.Matches(set)
}
