package podlogs

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/cluster"
)

// sendNewLines reads a run's log from the start, and reports the lines not yet reported.
func (f *Follower) sendNewLines(ctx context.Context, run *stream, follow bool) error {
	var place cursor
	options := run.logOptions(follow, run.restarted.Load())
	err := f.reader.readLog(ctx, run.pod, options, func(line string) {
		if place.log == nil && !options.Previous && !run.afterUnwanted && f.beginsNewLog(run, line) {
			f.sendPreviousLog(run)
		}
		f.send(run, &place, line)
	})
	// A log that has become empty was rotated, unless it is that of a new run.
	if size := run.bytesRead.Load(); err == nil && !follow && place.log == nil &&
		(size >= largeLog || size > 0 && run.pod.Spec.RestartPolicy == corev1.RestartPolicyNever) {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		run.sent.rotated = true
	}
	return err
}

// sendPreviousLog keeps a container's runs in order. If it has restarted since its status was written, the request
// for this run has returned the next one's log, and this run's is now the previous one.
func (f *Follower) sendPreviousLog(run *stream) {
	if f.reader.CheckNotChanged(run.pod, Filter{Container: run.container, Previous: true}) != nil {
		return
	}
	var place cursor
	// This fails for a container that has not restarted. For one that has, the run is read again when its status says so.
	_ = f.reader.readLog(cluster.FewRetries(f.ctx), run.pod, run.logOptions(false, true), func(line string) { f.send(run, &place, line) })
}

func (f *Follower) beginsNewLog(run *stream, line string) bool {
	at, _ := splitTimestamp(line)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return run.sent.find(line, at) == nil
}

// send reports a request's next line, unless it has been reported or is not wanted.
func (f *Follower) send(run *stream, place *cursor, line string) {
	run.bytesRead.Add(int64(len(line)) + 1)
	at, text := splitTimestamp(line)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if run.sent.isNew(place, line, at) && !isBefore(at, run.sent.from) {
		f.sink.Logged(Source(run.pod, run.container), text)
	}
}

func (s *stream) logOptions(follow, previous bool) *corev1.PodLogOptions {
	return &corev1.PodLogOptions{Container: s.container, Follow: follow, Previous: previous, Timestamps: true, SinceTime: sinceTime(s.sent.from)}
}
