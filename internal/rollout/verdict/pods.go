package verdict

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/kube"
)

func filter(pods []*corev1.Pod, keep func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !keep(pod) })
}

func tally(pods []*corev1.Pod, counts func(*corev1.Pod) bool) (n int32) {
	for _, pod := range pods {
		if counts(pod) {
			n++
		}
	}
	return n
}

func isTerminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// scrutiny says how strictly a workload's pods are judged.
type scrutiny struct {
	spare   int32 // how many pods may be faulty while others are not
	retries bool  // crashes are for the controller to count
}

// examine adds to a waiting verdict what is wrong with the pods of the revision that it waits for.
func (v Verdict) examine(pods []*corev1.Pod, rules scrutiny, view View) Verdict {
	var faults []Fault
	var faulty int32
	for _, pod := range filter(pods, kube.IsActive) {
		found := podFaults(pod, rules, view)
		if len(found) > 0 {
			faulty++
		}
		faults = append(faults, found...)
		v.Crashed = v.Crashed || hasCrashed(pod)
	}
	if v.Witness = witness(pods, faults); v.Witness != nil {
		v.Notes, v.ExitCode = append(v.Notes, podNotes(v.Witness)...), crashCode(v.Witness)
	}
	if faulty > rules.spare || faulty == tally(pods, kube.IsActive) {
		v.Faults = append(v.Faults, faults...)
	}
	for _, fault := range v.Faults {
		if fault.Limit == 0 && fault.Attempt == "" {
			return v.Failing(fault)
		}
	}
	return v
}

func podFaults(pod *corev1.Pod, rules scrutiny, view View) []Fault {
	var faults []Fault
	for _, container := range kube.Containers(pod) {
		oldRestarts := view.OldRestarts(pod, container)
		if fault, found := startFault(pod, container); found {
			faults = append(faults, fault)
		} else if fault, found := crashFault(pod, container, oldRestarts); found && !rules.retries {
			faults = append(faults, fault)
		}
	}
	if fault, found := mountFault(pod, view); found {
		faults = append(faults, fault)
	}
	return faults
}

func hasCrashed(pod *corev1.Pod) bool { return crashCode(pod) != nil }

// crashCode is the exit code of a container that is down after a crash, or nil.
func crashCode(pod *corev1.Pod) *int32 {
	for _, container := range kube.Containers(pod) {
		if end := lastCrash(pod, container); end != nil {
			return &end.ExitCode
		}
	}
	return nil
}

// witness picks the pod to show: a faulty one, else one that crashed, is not ready or has failed.
func witness(pods []*corev1.Pod, faults []Fault) *corev1.Pod {
	if len(faults) > 0 {
		return faults[0].Witness
	}
	for _, tells := range []func(*corev1.Pod) bool{
		func(pod *corev1.Pod) bool { return !isTerminating(pod) && hasCrashed(pod) },
		func(pod *corev1.Pod) bool { return kube.IsActive(pod) && !kube.IsReady(pod) },
		func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed },
	} {
		if found := filter(pods, tells); len(found) > 0 {
			return slices.MaxFunc(found, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		}
	}
	return nil
}

// podNotes say why a pod is not ready.
func podNotes(pod *corev1.Pod) []string {
	var notes []string
	note := func(format string, args ...any) {
		notes = append(notes, "Pod/"+pod.Name+": "+fmt.Sprintf(format, args...))
	}
	if scheduled := kube.PodCondition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		note("not scheduled: %s", explained(scheduled.Reason, scheduled.Message))
	}
	if pod.Status.Reason != "" {
		note("%s", explained(pod.Status.Reason, pod.Status.Message))
	}
	for _, container := range kube.Containers(pod) {
		name := containerName(pod, container.Name)
		if end := lastCrash(pod, container); end != nil {
			note("%s %s", name, ending(end))
			continue
		}
		if state := container.State.Waiting; state != nil && state.Reason != "PodInitializing" {
			note("%s is waiting: %s", name, state.Reason)
		}
		if container.State.Running == nil || container.Ready {
			continue
		}
		note("%s %s", name, unmetProbe(pod, container))
		if end := container.LastTerminationState.Terminated; end != nil {
			note("%s has had %s; its last run %s", name, count(container.RestartCount, "restart"), ending(end))
		}
	}
	if state := kube.PodCondition(pod, corev1.PodReady); len(notes) == 0 && state.Reason == "ReadinessGatesNotReady" {
		note("%s", oneLine(state.Message))
	}
	return notes
}
