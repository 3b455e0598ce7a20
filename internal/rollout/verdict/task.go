package verdict

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
)

func barePod(pod *corev1.Pod, _ Subject, view View) Verdict {
	// A pod that is deleted while it runs also ends, even with code 0, but its work was cut short.
	interrupted := ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0 || kube.PodCondition(pod, corev1.DisruptionTarget).Status == corev1.ConditionTrue
	switch {
	case pod.Status.Phase == corev1.PodSucceeded && interrupted:
		return failed("was deleted or evicted while it ran")
	case pod.Status.Phase == corev1.PodSucceeded:
		verdict := ready("completed")
		verdict.ExitCode = new(int32)
		return verdict
	case pod.Status.Phase == corev1.PodFailed:
		return podFailure(pod)
	}
	verdict := waiting("pending")
	if pod.Status.Phase == corev1.PodRunning {
		verdict.Message = "running"
	}
	if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		verdict.Notes = []string{"a Pod is awaited until it completes, which it never does with restartPolicy Always"}
	}
	// Another container may run on for ever, but the pod can no longer succeed.
	if pod.Spec.RestartPolicy == corev1.RestartPolicyNever && failedContainer(pod) != nil {
		return podFailure(pod)
	}
	verdict = verdict.examine([]*corev1.Pod{pod}, scrutiny{}, view)
	verdict.Witness = pod
	return verdict
}

func podFailure(pod *corev1.Pod) Verdict {
	verdict := failed("failed")
	verdict.Witness = pod
	if container := failedContainer(pod); container != nil {
		end := container.State.Terminated
		verdict.Message, verdict.ExitCode = containerName(pod, container.Name)+" "+ending(end), &end.ExitCode
	}
	if pod.Status.Reason != "" {
		verdict.Message = explained(pod.Status.Reason, pod.Status.Message)
	}
	return verdict
}

// failedContainer is the container that failed a pod; its main one if several did.
func failedContainer(pod *corev1.Pod) (found *corev1.ContainerStatus) {
	for _, container := range kube.Containers(pod) {
		end := container.State.Terminated
		if end == nil || end.ExitCode == 0 || runsForEver(pod, container.Name) {
			continue
		}
		if found == nil || container.Name == pod.Annotations[kube.DefaultContainerKey] {
			found = &container
		}
	}
	return found
}

func hasSucceeded(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded }

func job(j *batchv1.Job, subject Subject, view View) Verdict {
	conditions := conditionsOf(subject.Object)
	if conditions.find(string(batchv1.JobComplete)).isTrue() {
		return ready("completed")
	}
	for _, kind := range []batchv1.JobConditionType{batchv1.JobFailed, batchv1.JobFailureTarget} {
		if failure := conditions.find(string(kind)); failure.isTrue() {
			verdict := failed("%s", failure.explained())
			pods := view.Pods(j.UID)
			if verdict.Witness = witness(pods, nil); verdict.Witness != nil {
				verdict.Notes, verdict.ExitCode = podNotes(verdict.Witness), podFailure(verdict.Witness).ExitCode
			} else if leaving := filter(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }); len(leaving) > 0 {
				verdict.Witness = leaving[0] // A Job that gives up deletes the pods that still run.
			}
			return verdict
		}
	}
	switch {
	case ptr.Deref(j.Spec.Suspend, false):
		return unverified("suspended, so it is not awaited")
	case requirement(subject) == annotation.RequireNone:
		return notRequired()
	}
	verdict := waiting("%d of %d completions, %d active", j.Status.Succeeded, ptr.Deref(j.Spec.Completions, 1), j.Status.Active)
	if j.Status.Failed > 0 {
		verdict.Message += fmt.Sprintf(", %d failed", j.Status.Failed)
	}
	pods := view.Pods(j.UID)
	if j.Status.Active == 0 {
		if tally(pods, hasSucceeded) >= ptr.Deref(j.Spec.Completions, 1) {
			verdict.Message = "its pods have succeeded, and its controller has yet to say so"
		}
		if fault, found := refusalFault(j.UID, pods, view); found {
			verdict.Faults = append(verdict.Faults, fault)
		}
	}
	return verdict.examine(pods, scrutiny{retries: true}, view)
}
