package verdict

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/kube"
)

func filter(pods []*corev1.Pod, keep func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !keep(pod) })
}

func countPods(pods []*corev1.Pod, matches func(*corev1.Pod) bool) (n int32) {
	for _, pod := range pods {
		if matches(pod) {
			n++
		}
	}
	return n
}

func isTerminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// tolerance says which pod faults a workload puts up with.
type tolerance struct {
	faultyPods int32 // how many pods may have faults, as long as not all do
	crashes    bool  // crash loops are left to the controller, as with a Job's backoffLimit
}

// withPodFaults adds the faults and notes of pods to a waiting verdict, and fails it if a fault is fatal at
// once. pods must be those of the revision being awaited.
func (v Verdict) withPodFaults(pods []*corev1.Pod, allowed tolerance, view View) Verdict {
	var faults []Fault
	var faulty int32
	v.Pods = pods
	for _, pod := range filter(pods, kube.IsActive) {
		found := podFaults(pod, allowed, view)
		if len(found) > 0 {
			faulty++
		}
		faults = append(faults, found...)
		v.Crashed = v.Crashed || hasCrashed(pod)
	}
	if v.SamplePod = samplePod(pods, faults); v.SamplePod != nil {
		v.Notes, v.ExitCode = append(v.Notes, podNotes(v.SamplePod)...), crashExitCode(v.SamplePod)
	}
	if faulty > allowed.faultyPods || faulty == countPods(pods, kube.IsActive) {
		v.Faults = append(v.Faults, faults...)
	}
	for _, fault := range v.Faults {
		if fault.Limit == 0 && fault.Attempt == "" && fault.Excuse == "" {
			return v.FailedBy(fault)
		}
	}
	return v
}

func podFaults(pod *corev1.Pod, allowed tolerance, view View) []Fault {
	var faults []Fault
	for _, container := range kube.Containers(pod) {
		oldRestarts := view.OldRestarts(pod, container)
		if fault, found := startFault(pod, container); found {
			faults = append(faults, fault)
		} else if fault, found := stoppedFault(pod, container); found {
			faults = append(faults, fault)
		} else if fault, found := crashFault(pod, container, oldRestarts); found && !allowed.crashes {
			if mayNeedAnotherWorkload(lastCrash(pod, container)) {
				fault.Excuse = view.CrashExcuse(pod, container)
			}
			faults = append(faults, fault)
		}
	}
	if fault, found := mountFault(pod, view); found {
		faults = append(faults, fault)
	}
	return faults
}

func hasCrashed(pod *corev1.Pod) bool { return crashExitCode(pod) != nil }

// crashExitCode is the exit code of a container that is down after a crash, or nil.
func crashExitCode(pod *corev1.Pod) *int32 {
	for _, container := range kube.Containers(pod) {
		if end := lastCrash(pod, container); end != nil {
			return &end.ExitCode
		}
	}
	return nil
}

// samplePod picks the pod to show: one with a fault, or else the newest that crashed, is not ready or failed.
func samplePod(pods []*corev1.Pod, faults []Fault) *corev1.Pod {
	if len(faults) > 0 {
		return faults[0].SamplePod
	}
	for _, matches := range []func(*corev1.Pod) bool{
		func(pod *corev1.Pod) bool { return !isTerminating(pod) && hasCrashed(pod) },
		func(pod *corev1.Pod) bool { return kube.IsActive(pod) && !kube.IsReady(pod) },
		func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed },
	} {
		if found := filter(pods, matches); len(found) > 0 {
			return slices.MaxFunc(found, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		}
	}
	return nil
}

// mountFault finds a volume whose ConfigMap, Secret or key is missing. Only events show this.
func mountFault(pod *corev1.Pod, view View) (Fault, bool) {
	mountsConfiguration := slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.Secret != nil || volume.ConfigMap != nil ||
			(volume.Projected != nil && !strings.HasPrefix(volume.Name, "kube-api-access-"))
	})
	if !mountsConfiguration || pod.Spec.NodeName == "" || pod.Status.Phase != corev1.PodPending || pod.Status.PodIP != "" {
		return Fault{}, false
	}
	fault, found := faultFromEvents(view.Events(pod.UID, "FailedMount"), func(message string) bool {
		return containsAny(message, "references non-existent") ||
			(containsAny(message, `secret "`, `configmap "`) && strings.Contains(message, "not found"))
	})
	fault.Key, fault.SamplePod, fault.Began = string(pod.UID)+"/mount", pod, pod.CreationTimestamp.Time
	fault.Message = "a volume cannot be mounted: " + fault.Message
	return fault, found
}
