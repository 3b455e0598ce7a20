package verdict

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
)

func daemonSet(set *appsv1.DaemonSet, subject Subject, view View) Verdict {
	desired, status := set.Status.DesiredNumberScheduled, set.Status
	available := status.NumberReady
	if set.Spec.MinReadySeconds > 0 {
		available = status.NumberAvailable
	}
	workload := podSet{
		subject: subject, view: view,
		observedGeneration: status.ObservedGeneration, desired: desired,
		podSpec: set.Spec.Template.Spec, minReadySeconds: set.Spec.MinReadySeconds,
		revisionLabel: "pod-template-generation", revision: set.Annotations[appsv1.DeprecatedTemplateGeneration],
	}
	if verdict, decided := workload.earlyVerdict(); decided {
		return verdict
	}
	switch {
	case desired == 0:
		return ready("no node is meant to run it")
	case status.UpdatedNumberScheduled == desired && available == desired:
		return workload.withStability(ready("%d of %d pods ready", desired, desired))
	case set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType && requiredRollout(subject) != annotation.RequireFull &&
		status.UpdatedNumberScheduled < status.CurrentNumberScheduled:
		return onDeleteNotAwaited(status.UpdatedNumberScheduled, desired)
	}

	pods := filter(workload.updatedPods(), kube.IsActive)
	if status.UpdatedNumberScheduled == desired && available > 0 {
		up := countPods(pods, kube.IsReady)
		onUnavailableNodes := countPods(pods, func(pod *corev1.Pod) bool { return !kube.IsReady(pod) && isOutOfService(view.Node(nodeOf(pod))) })
		if up > 0 && up <= available && up+onUnavailableNodes == desired {
			return workload.withStability(ready("%d of %d pods ready; the rest are on nodes that are cordoned or not ready", up, desired))
		}
	}
	verdict := waiting("%d of %d pods updated, %d ready", status.UpdatedNumberScheduled, desired, available)
	if status.UpdatedNumberScheduled < desired {
		verdict.Faults = workload.rejections()
	}
	return verdict.withPodFaults(workload.updatedPods(), tolerance{}, view)
}

// nodeOf is a DaemonSet pod's node. Until the pod is scheduled, only its node affinity names it.
func nodeOf(pod *corev1.Pod) string {
	affinity := pod.Spec.Affinity
	if pod.Spec.NodeName != "" || affinity == nil || affinity.NodeAffinity == nil ||
		affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return pod.Spec.NodeName
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == "metadata.name" && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}

func isOutOfService(node *corev1.Node) bool {
	return node != nil && (node.Spec.Unschedulable || !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}))
}
