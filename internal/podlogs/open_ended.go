package podlogs

import (
	"cmp"
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/parallel"
)

// NewOpenEndedFollower returns a Follower for a command that goes on while pods come and go. It begins with the lines
// of pods that filter picks, and shows all that any pod writes later. denied is called if the user may not read logs.
func (r *Reader) NewOpenEndedFollower(ctx context.Context, sink Sink, filter Filter, pods []*corev1.Pod, denied func(error)) *Follower {
	f := r.NewFollower(ctx, sink)
	f.openEnded, f.filter, f.denied = true, filter, denied
	for _, pod := range pods {
		for _, c := range kube.Containers(pod) {
			if c.RestartCount > 0 {
				earlier := &stream{unwanted: true, stopFollowing: func() {}}
				earlier.restarted.Store(true) // as if it had been read
				f.streams[runID{pod.UID, c.Name, c.RestartCount - 1}] = earlier
			}
		}
	}
	if filter.Tail != nil {
		_ = parallel.Each(concurrentReads, pods, func(_ int, pod *corev1.Pod) error {
			for _, container := range filter.Containers(pod) {
				f.skipToTail(pod, container)
			}
			return nil
		})
	}
	f.Follow(pods)
	return f
}

// skipToTail turns a number of lines into the time of the first, which still means the same line after a reconnection.
func (f *Follower) skipToTail(pod *corev1.Pod, container string) {
	probe, first := f.filter, time.Time{}
	probe.Tail = new(max(*f.filter.Tail, 1))
	// If this fails, more is shown than was asked for, or the request that follows reports it.
	_ = f.reader.Read(f.ctx, pod, container, probe, func(at time.Time, _ string) { first = cmp.Or(first, at) })
	if first.IsZero() {
		return
	}
	if *f.filter.Tail == 0 {
		first = first.Add(time.Nanosecond)
	}
	f.sentOf(pod, runID{pod: pod.UID, container: container}).from = first
}

// Forget lets go of a pod that has been deleted. A request that is still open may deliver its last lines.
func (f *Follower) Forget(pod types.UID) {
	for id, run := range f.streams {
		if id.pod == pod {
			run.ended.Store(true)
			time.AfterFunc(drainTimeout, run.stopFollowing)
			delete(f.streams, id)
		}
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	maps.DeleteFunc(f.sent, func(id containerID, _ *sentLines) bool { return id.pod == pod })
}

// Stop ends the following, and returns once nothing more will be reported.
func (f *Follower) Stop() {
	f.cancel()
	f.running.Wait()
}
