package podlogs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/result"
)

const defaultTailLines = 25

// Tail returns the last maxLines lines (25 if 0) of each unhealthy container of a pod, or of every container
// if none is unhealthy. The notes say what could not be read.
func (r *Reader) Tail(ctx context.Context, pod *corev1.Pod, maxLines int) (logs []result.Log, notes []string) {
	for _, container := range containersToShow(pod) {
		// Which runs to read, as values of PodLogOptions.Previous. For a terminated container, the run that crashed is
		// still the current one.
		restarted := container.LastTerminationState.Terminated != nil
		runs := []bool{false}
		switch {
		case restarted && container.State.Running != nil:
			runs = []bool{true, false}
		case restarted && container.State.Waiting != nil:
			runs = []bool{true}
		}
		for _, previous := range runs {
			lines, err := r.tailContainer(ctx, pod, container.Name, previous, maxLines)
			if len(lines) == 0 && restarted && len(runs) == 1 {
				// It may have been restarted since its status was written.
				previous = !previous
				lines, err = r.tailContainer(ctx, pod, container.Name, previous, maxLines)
			}
			if len(lines) > 0 {
				logs = append(logs, result.Log{Pod: pod.Name, Container: container.Name, Previous: previous, Lines: lines})
			} else if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsBadRequest(err) {
				notes = append(notes, fmt.Sprintf("the logs of Pod/%s could not be read: %v", pod.Name, err))
			}
		}
	}
	// The logs are fetched first, because the pod may be about to be deleted.
	if len(logs) > 0 {
		if err := r.MaskLastRuns(ctx, pod); err != nil {
			return nil, append(notes, err.Error())
		}
	}
	return logs, notes
}

// containersToShow returns the unhealthy containers that have run or, failing that, all that have run.
func containersToShow(pod *corev1.Pod) []corev1.ContainerStatus {
	ran := slices.DeleteFunc(kube.Containers(pod), func(c corev1.ContainerStatus) bool { return !hasRun(c) })
	unhealthy := slices.DeleteFunc(slices.Clone(ran), func(c corev1.ContainerStatus) bool {
		return c.Ready || (c.State.Terminated != nil && c.State.Terminated.ExitCode == 0 && c.RestartCount == 0)
	})
	if len(unhealthy) > 0 {
		return unhealthy
	}
	return ran
}

func (r *Reader) tailContainer(ctx context.Context, pod *corev1.Pod, container string, previous bool, maxLines int) (lines []string, err error) {
	tailLines := int64(cmp.Or(maxLines, defaultTailLines))
	options := &corev1.PodLogOptions{Container: container, Previous: previous, TailLines: &tailLines}
	err = r.readLog(ctx, pod, options, func(line string) { lines = append(lines, line) })
	if errors.Is(err, errLogRemoved) {
		return nil, nil
	}
	return lines, err
}
