package verdict

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kdeploy/kdeploy/internal/annotation"
)

// refusalLimit outlasts the retry that a ReplicaSet makes about 20 seconds after the first refusal.
const refusalLimit = 23 * time.Second

func replicaSet(set *appsv1.ReplicaSet, subject Subject, view View) Verdict {
	desired, status := ptr.Deref(set.Spec.Replicas, 1), set.Status
	pods := func() []*corev1.Pod { return view.Pods(set.UID) }
	switch {
	case status.ObservedGeneration < set.Generation:
		return unobserved(set.Generation)
	case requirement(subject) == annotation.RequireNone:
		return notRequired()
	case desired == 0 && status.Replicas == 0:
		return ready("scaled to 0 replicas")
	case status.Replicas == desired && status.AvailableReplicas == desired:
		return ready("%d of %d replicas available", desired, desired).
			proven(subject, set.Spec.Template.Spec, set.Spec.MinReadySeconds, pods)
	}
	verdict := waiting("%d of %d replicas available", status.AvailableReplicas, desired)
	verdict.Faults = setRefusal(set, pods)
	return verdict.examine(pods(), scrutiny{}, view)
}

func replicationController(controller *corev1.ReplicationController, subject Subject, view View) Verdict {
	set := &appsv1.ReplicaSet{
		ObjectMeta: controller.ObjectMeta,
		Spec: appsv1.ReplicaSetSpec{
			Replicas:        controller.Spec.Replicas,
			MinReadySeconds: controller.Spec.MinReadySeconds,
			Template:        ptr.Deref(controller.Spec.Template, corev1.PodTemplateSpec{}),
		},
		Status: appsv1.ReplicaSetStatus{
			ObservedGeneration: controller.Status.ObservedGeneration,
			Replicas:           controller.Status.Replicas,
			AvailableReplicas:  controller.Status.AvailableReplicas,
		},
	}
	for _, each := range controller.Status.Conditions {
		set.Status.Conditions = append(set.Status.Conditions, appsv1.ReplicaSetCondition{
			Type: appsv1.ReplicaSetConditionType(each.Type), Status: each.Status,
			Message: each.Message, LastTransitionTime: each.LastTransitionTime,
		})
	}
	return replicaSet(set, subject, view)
}

// setRefusal is the refusal of a set's pods, if any. kin are the pods that may free some quota.
func setRefusal(set *appsv1.ReplicaSet, kin func() []*corev1.Pod) []Fault {
	for _, condition := range set.Status.Conditions {
		if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Status == corev1.ConditionTrue {
			return replicaFailure(condition.Message, condition.LastTransitionTime.Time, set.Status.Replicas, kin())
		}
	}
	return nil
}

func replicaFailure(message string, began time.Time, created int32, kin []*corev1.Pod) []Fault {
	if !isRefusal(message) || quotaMayClear(message, kin) {
		return nil
	}
	return []Fault{{
		Key:     fmt.Sprint("refused/", created), // Each pod that gets through starts the count anew.
		Message: "its pods are refused: " + oneLine(message),
		Began:   began,
		Limit:   refusalLimit,
	}}
}
