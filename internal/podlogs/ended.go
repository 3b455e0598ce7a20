package podlogs

import (
	"context"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/cluster"
)

const (
	// endWait is longer than the second that a kubelet takes to close a dead container's log.
	endWait = 1500 * time.Millisecond
	// endRequestTimeout is how long a kubelet may take to answer at all.
	endRequestTimeout = 10 * time.Second
)

// LogEnds follows a container's log briefly and reports whether the kubelet closed it, as it does when the
// container has stopped. If the request fails, it returns false.
func (r *Reader) LogEnds(ctx context.Context, pod *corev1.Pod, container string) bool {
	ctx, cancel := context.WithTimeout(cluster.FewRetries(ctx), endRequestTimeout)
	defer cancel()
	// Asking for one line makes the response start at once, if the container has logged anything.
	options := &corev1.PodLogOptions{Container: container, Follow: true, TailLines: new(int64(1))}
	body, err := r.client.Core.Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
	if err != nil {
		return false
	}
	defer func() { _ = body.Close() }()
	defer time.AfterFunc(endWait, cancel).Stop()
	_, err = io.Copy(io.Discard, body)
	return err == nil
}
