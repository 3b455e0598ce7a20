package podlogs

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
)

const (
	reconnectPause = time.Second
	// drainTimeout limits how long Drain reads what is left of the logs.
	drainTimeout = time.Minute
	// largeLog is the size from which a log may be rotated before it has been read to its end.
	largeLog = 1 << 20
)

// Sink is told what a Follower reads, from many goroutines.
type Sink interface {
	Logged(source, line string)
	Warn(messages ...string)
}

// Follower reports the output of pods as it is written, each line once, across restarts and broken
// connections. Call its methods from one goroutine.
type Follower struct {
	reader  *Reader
	sink    Sink
	ctx     context.Context
	cancel  context.CancelFunc
	streams map[runID]*stream
	running sync.WaitGroup
	backlog <-chan struct{} // closed once every run that had already ended when it was queued has been read

	// These are set by NewOpenEndedFollower.
	openEnded bool
	filter    Filter
	denied    func(error)

	mutex sync.Mutex
	sent  map[containerID]*sentLines
}

// runID identifies one run of a container: each restart begins a new run.
type runID struct {
	pod       types.UID
	container string
	restarts  int32
}

type stream struct {
	pod           *corev1.Pod
	container     string
	previous      bool // pod's status has it as the run before the last restart
	unwanted      bool // it had ended before following began
	afterUnwanted bool // so its previous log must not be shown
	following     context.Context
	stopFollowing context.CancelFunc // called when the run has ended, or by Drain
	restarted     atomic.Bool
	ended         atomic.Bool
	bytesRead     atomic.Int64
	sent          *sentLines
}

// stop ends the following of a run. The request for a large log that has ended is left to finish, since only an
// open request can still read a file that the kubelet has rotated.
func (s *stream) stop() {
	if !s.ended.Load() || s.bytesRead.Load() < largeLog {
		s.stopFollowing()
	}
}

type containerID struct {
	pod  types.UID
	name string
}

// NewFollower returns a Follower that reports lines and warnings to sink until ctx ends.
func (r *Reader) NewFollower(ctx context.Context, sink Sink) *Follower {
	ctx, cancel := context.WithCancel(ctx)
	return &Follower{reader: r, sink: sink, ctx: ctx, cancel: cancel, streams: map[runID]*stream{}, sent: map[containerID]*sentLines{}}
}

// Follow starts reading each container run that the pods' statuses show, and stops following the runs that
// have ended. Call it again whenever the pods change.
func (f *Follower) Follow(pods []*corev1.Pod) {
	for _, pod := range pods {
		for _, container := range kube.Containers(pod) {
			id := runID{pod.UID, container.Name, container.RestartCount}
			down := container.State.Running == nil
			if !hasRun(container) || !f.filter.shows(container.Name) {
				continue
			}
			if id.restarts > 0 && container.State.Waiting == nil {
				f.open(pod, runID{id.pod, id.container, id.restarts - 1}, true, true)
			}
			f.open(pod, id, down, false)
		}
	}
}

func (f *Follower) open(pod *corev1.Pod, id runID, ended, restarted bool) {
	run, known := f.streams[id]
	if !known {
		run = &stream{pod: pod, container: id.container, previous: restarted, sent: f.sentOf(pod, id)}
		if earlier := f.streams[runID{id.pod, id.container, id.restarts - 1}]; earlier != nil {
			run.afterUnwanted = earlier.unwanted
		}
		run.following, run.stopFollowing = context.WithCancel(f.ctx)
		f.streams[id] = run
	}
	// After a restart, an earlier request may have returned the next run's log, so read this run again.
	readAgain := restarted && !run.restarted.Swap(true)
	if ended {
		// A deleted pod's log cannot be read once more, so there the open request is left to deliver its last lines.
		if run.ended.Store(true); !f.openEnded {
			run.stop()
		}
	}
	if known && !readAgain {
		return
	}
	before := f.backlog
	if ended {
		// Runs that have ended are read one at a time, to keep their output in order.
		read := make(chan struct{})
		f.backlog = read
		f.running.Go(func() { defer close(read); f.readRun(run, before) })
		return
	}
	f.running.Go(func() { f.readRun(run, before) })
}

func (f *Follower) sentOf(pod *corev1.Pod, run runID) *sentLines {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	id := containerID{run.pod, run.container}
	if f.sent[id] == nil {
		f.sent[id] = &sentLines{pod: pod.Name, from: f.filter.Since}
	}
	f.sent[id].runs = max(f.sent[id].runs, int(run.restarts)+1)
	return f.sent[id]
}

// readRun follows a run until it ends, then reads its log once more, because a followed log can stop early
// without an error.
func (f *Follower) readRun(run *stream, after <-chan struct{}) {
	if after != nil {
		<-after
	}
	err := f.reader.MaskSecrets(f.ctx, run.pod)
	if err == nil {
		err = f.reader.CheckNotChanged(run.pod, Filter{Container: run.container, Previous: run.previous})
	}
	if err != nil {
		if f.ctx.Err() == nil {
			f.sink.Warn(err.Error())
		}
		return
	}
	for run.following.Err() == nil && !run.ended.Load() {
		if err := f.sendNewLines(run.following, run, true); apierrors.IsForbidden(err) || run.ended.Load() || cluster.Sleep(run.following, reconnectPause) != nil {
			break
		}
	}
	err = f.sendNewLines(f.ctx, run, false)
	if errors.Is(err, errLogRemoved) && run.bytesRead.Load() > 0 {
		return // It was followed while it ran.
	}
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) && cluster.Sleep(f.ctx, reconnectPause) == nil {
		err = f.sendNewLines(f.ctx, run, false)
	}
	if apierrors.IsForbidden(err) && f.denied != nil {
		f.denied(explainLogError(run.pod, err))
	} else if err != nil && f.ctx.Err() == nil && !apierrors.IsNotFound(err) && !apierrors.IsBadRequest(err) {
		f.sink.Warn(fmt.Sprintf("the logs of Pod/%s are incomplete: %v", run.pod.Name, err))
	}
}

// Drain stops following, and returns once the remaining output has been reported. It first calls followLast,
// under the same time limit, so that the caller can look for more pods to Follow.
func (f *Follower) Drain(followLast func(context.Context)) {
	defer f.cancel()
	limit := time.AfterFunc(drainTimeout, f.cancel)
	followLast(f.ctx)
	for _, run := range f.streams {
		run.stop()
	}
	f.running.Wait()
	if !limit.Stop() {
		f.sink.Warn("the logs are incomplete: reading their last lines took more than a minute")
	}
	for _, sent := range f.sent {
		// Even an open request can lose lines when the kubelet changes files, and nothing shows whether it has.
		if sent.wasRotated() {
			f.sink.Warn(fmt.Sprintf("the logs of Pod/%s may be incomplete: its node rotated them while they were read", sent.pod))
		}
	}
}
