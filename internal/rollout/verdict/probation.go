package verdict

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/result"
)

// A kubelet notices an exit at its next look, a second or two later. Until then a container with no
// probe counts as ready, and its workload as available, even if it is already dead.
const (
	probation          = 3 * time.Second
	restartedProbation = 5 * time.Second
)

// Hold is a probation. It starts again whenever Mark changes.
type Hold struct {
	For  time.Duration
	Mark string
	// Pod and Container name the least proven of the containers, if any is known.
	Pod       *corev1.Pod
	Container string
	// Restarted is when a container last came back, by the cluster's clock, or zero.
	Restarted time.Time
}

// IsProven reports whether the object is ready and has no probation to serve.
func (v Verdict) IsProven() bool { return v.Status == result.Ready && v.Hold.For == 0 }

// AtAGlance is a ready verdict for someone who cannot wait out its probation.
func (v Verdict) AtAGlance(now time.Time) Verdict {
	if now.Sub(v.Hold.Restarted) < v.Hold.For {
		v.Status, v.Witness = result.Waiting, v.Hold.Pod
		v.Message += ", but " + containerName(v.Hold.Pod, v.Hold.Container) + " has only just been restarted"
	}
	return v
}

// proven puts a workload that has just become ready on probation, unless something vouches for each
// of its containers: a probe, minReadySeconds, or its having run for a while.
func (v Verdict) proven(subject Subject, spec corev1.PodSpec, minReadySeconds int32, pods func() []*corev1.Pod) Verdict {
	names := unprobed(spec)
	if v.Status != result.Ready || !subject.Awaited || len(names) == 0 || time.Duration(minReadySeconds)*time.Second >= probation {
		return v
	}
	live := filter(pods(), kube.IsActive)
	young, restarts := len(live) == 0, 0
	for _, pod := range live {
		if hasCrashed(pod) {
			restarts++ // Its workload's status has yet to catch up.
		}
		aliveAt := kube.PodCondition(pod, corev1.PodReady).LastTransitionTime.Time
		if subject.Written.After(aliveAt) {
			aliveAt = subject.Written
		}
		for _, container := range kube.Containers(pod) {
			// These times are whole seconds, so one more is needed to be sure.
			if run := container.State.Running; slices.Contains(names, container.Name) && (run == nil || aliveAt.Sub(run.StartedAt.Time) <= probation) {
				young, restarts = true, restarts+int(container.RestartCount)
				v.Hold.suspect(pod, container)
			}
		}
	}
	switch {
	case restarts > 0:
		v.Hold.For, v.Hold.Mark = restartedProbation, strconv.Itoa(restarts)
	case young:
		v.Hold.For = probation
	}
	return v
}

// suspect keeps the container that was restarted last, or else the first that it is shown.
func (h *Hold) suspect(pod *corev1.Pod, container corev1.ContainerStatus) {
	if run := container.State.Running; run != nil && container.RestartCount > 0 && run.StartedAt.After(h.Restarted) {
		h.Pod, h.Container, h.Restarted = pod, container.Name, run.StartedAt.Time
	} else if h.Pod == nil {
		h.Pod, h.Container = pod, container.Name
	}
}

// unprobed names the containers, sidecars included, that count as ready merely by having started.
func unprobed(spec corev1.PodSpec) (names []string) {
	sidecars := slices.DeleteFunc(slices.Clone(spec.InitContainers), func(c corev1.Container) bool { return !isSidecar(c) })
	for _, container := range slices.Concat(sidecars, spec.Containers) {
		if container.ReadinessProbe == nil && container.StartupProbe == nil {
			names = append(names, container.Name)
		}
	}
	return names
}
