package rollout

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/result"
)

const (
	defaultLogLines = 25
	// longestLine bounds memory. A longer line is dropped whole: cut, it could hold half a secret,
	// which nothing could recognise and mask.
	longestLine = 1 << 20
	omittedLine = "(a line of more than 1 MiB is left out)"
	// lostLog is the whole of a kubelet's successful answer when the container has been removed.
	lostLog = "unable to retrieve container logs for "
)

var errLostLog = errors.New("the node has already removed the output of one run")

// lastLines reads the end of the output of a pod's unhealthy containers.
func (w Watcher) lastLines(ctx context.Context, pod *corev1.Pod) (logs []result.Log, notes []string) {
	for _, container := range suspects(pod) {
		// A container that is down shows the run that crashed as its current one.
		restarted := container.LastTerminationState.Terminated != nil
		runs := []bool{false}
		switch {
		case restarted && container.State.Running != nil:
			runs = []bool{true, false}
		case restarted && container.State.Waiting != nil:
			runs = []bool{true}
		}
		for _, previous := range runs {
			lines, err := w.tail(ctx, pod, container.Name, previous)
			if len(lines) == 0 && restarted && len(runs) == 1 {
				// It may have been restarted since its status was written.
				previous = !previous
				lines, err = w.tail(ctx, pod, container.Name, previous)
			}
			if len(lines) > 0 {
				logs = append(logs, result.Log{Pod: pod.Name, Container: container.Name, Previous: previous, Lines: lines})
			} else if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsBadRequest(err) {
				notes = append(notes, fmt.Sprintf("the logs of Pod/%s could not be read: %v", pod.Name, err))
			}
		}
	}
	return logs, notes
}

// suspects are the containers that have run and are not well, or else all that have run.
func suspects(pod *corev1.Pod) []corev1.ContainerStatus {
	ran := slices.DeleteFunc(kube.Containers(pod), func(c corev1.ContainerStatus) bool {
		return c.State.Running == nil && c.State.Terminated == nil && c.LastTerminationState.Terminated == nil
	})
	unwell := slices.DeleteFunc(slices.Clone(ran), func(c corev1.ContainerStatus) bool {
		return c.Ready || (c.State.Terminated != nil && c.State.Terminated.ExitCode == 0 && c.RestartCount == 0)
	})
	if len(unwell) > 0 {
		return unwell
	}
	return ran
}

func (w Watcher) tail(ctx context.Context, pod *corev1.Pod, container string, previous bool) (lines []string, err error) {
	most := int64(cmp.Or(w.LogLines, defaultLogLines))
	options := &corev1.PodLogOptions{Container: container, Previous: previous, TailLines: &most}
	err = w.readLog(ctx, pod, options, func(line string) { lines = append(lines, line) })
	if errors.Is(err, errLostLog) {
		return nil, nil
	}
	return lines, err
}

func (w Watcher) readLog(ctx context.Context, pod *corev1.Pod, options *corev1.PodLogOptions, emit func(line string)) error {
	body, err := w.Cluster.Core.Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	return readLines(body, emit)
}

// readLines emits whole lines only: what a broken connection cut short is dropped.
func readLines(body io.Reader, emit func(line string)) error {
	reader := bufio.NewReader(body)
	var line []byte
	for {
		part, err := reader.ReadSlice('\n')
		if len(line) <= longestLine {
			line = append(line, part...)
		}
		ended := errors.Is(err, io.EOF)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != nil && !ended:
			return err
		case len(line) > longestLine:
			emit(omittedLine)
		case ended && strings.HasPrefix(string(line), lostLog):
			return errLostLog
		case !ended || len(line) > 0:
			emit(strings.TrimRight(string(line), "\r\n"))
		}
		if ended {
			return nil
		}
		line = line[:0]
	}
}
