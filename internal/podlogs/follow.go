package podlogs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/result"
)

const (
	reconnectPause = time.Second
	// drainTimeout limits how long Drain reads what is left of the logs.
	drainTimeout = time.Minute
)

// Follower reports the output of pods as it is written, each line once, across restarts and broken
// connections. Call its methods from one goroutine.
type Follower struct {
	reader   *Reader
	progress result.Progress
	ctx      context.Context
	cancel   context.CancelFunc
	streams  map[runID]*stream
	running  sync.WaitGroup
	backlog  <-chan struct{} // closed once every run that had already ended when it was queued has been read

	mutex sync.Mutex
	sent  map[logID]int // how many lines have been reported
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
	following     context.Context
	stopFollowing context.CancelFunc // called when the run has ended, or by Drain
	restarted     atomic.Bool
	gotLines      atomic.Bool
}

// logID identifies a log by its first line, timestamp included. A runID is not enough: the container may have
// restarted, or its log been rotated, since its status was written.
type logID struct {
	pod              types.UID
	container, first string
}

// NewFollower returns a Follower that reports lines and warnings to progress until ctx ends.
func (r *Reader) NewFollower(ctx context.Context, progress result.Progress) *Follower {
	ctx, cancel := context.WithCancel(ctx)
	return &Follower{reader: r, progress: progress, ctx: ctx, cancel: cancel, streams: map[runID]*stream{}, sent: map[logID]int{}}
}

// Follow starts reading each container run that the pods' statuses show, and stops following the runs that
// have ended. Call it again whenever the pods change.
func (f *Follower) Follow(pods []*corev1.Pod) {
	for _, pod := range pods {
		for _, container := range kube.Containers(pod) {
			id := runID{pod.UID, container.Name, container.RestartCount}
			down := container.State.Running == nil
			if down && container.State.Terminated == nil && container.LastTerminationState.Terminated == nil {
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
		run = &stream{pod: pod, container: id.container}
		run.following, run.stopFollowing = context.WithCancel(f.ctx)
		f.streams[id] = run
	}
	// After a restart, an earlier request may have returned the next run's log, so read this run again.
	readAgain := restarted && !run.restarted.Swap(true)
	if ended {
		run.stopFollowing()
	}
	if known && !readAgain {
		return
	}
	if ended {
		// Runs that have ended are read one at a time, to keep their output in order.
		before, read := f.backlog, make(chan struct{})
		f.backlog = read
		f.running.Go(func() { defer close(read); f.readRun(run, before) })
		return
	}
	before := f.backlog
	f.running.Go(func() { f.readRun(run, before) })
}

// readRun follows a run until it ends, then reads its log once more, because a followed log can stop early
// without an error.
func (f *Follower) readRun(run *stream, after <-chan struct{}) {
	if after != nil {
		<-after
	}
	if warnings := f.reader.MaskSecrets(f.ctx, run.pod); f.ctx.Err() == nil {
		for _, warning := range warnings {
			f.progress.Warn(warning)
		}
	}
	for run.following.Err() == nil {
		if err := f.sendNewLines(run.following, run, true); apierrors.IsForbidden(err) || cluster.Sleep(run.following, reconnectPause) != nil {
			break
		}
	}
	err := f.sendNewLines(f.ctx, run, false)
	if errors.Is(err, errLogRemoved) && run.gotLines.Load() {
		return // It was followed while it ran.
	}
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) && cluster.Sleep(f.ctx, reconnectPause) == nil {
		err = f.sendNewLines(f.ctx, run, false)
	}
	if err != nil && f.ctx.Err() == nil && !apierrors.IsNotFound(err) && !apierrors.IsBadRequest(err) {
		f.progress.Warn(fmt.Sprintf("the logs of Pod/%s are incomplete: %v", run.pod.Name, err))
	}
}

// sendNewLines reads a run's log from the start, and reports the lines not yet reported.
func (f *Follower) sendNewLines(ctx context.Context, run *stream, follow bool) error {
	source := run.pod.Name
	if len(run.pod.Spec.InitContainers)+len(run.pod.Spec.Containers) > 1 {
		source += "/" + run.container
	}
	id, read := logID{pod: run.pod.UID, container: run.container}, 0
	options := &corev1.PodLogOptions{Container: run.container, Follow: follow, Previous: run.restarted.Load(), Timestamps: true}
	return f.reader.readLog(ctx, run.pod, options, func(line string) {
		if read++; read == 1 {
			id.first = line
			run.gotLines.Store(true)
		}
		f.mutex.Lock()
		defer f.mutex.Unlock()
		if read > f.sent[id] {
			f.sent[id] = read
			f.progress.Logged(source, withoutTimestamp(line))
		}
	})
}

func withoutTimestamp(line string) string {
	stamp, text, _ := strings.Cut(line, " ")
	if _, err := time.Parse(time.RFC3339Nano, stamp); err != nil {
		return line
	}
	return text
}

// Drain stops following, and returns once the remaining output has been reported. It first calls followLast,
// under the same time limit, so that the caller can look for more pods to Follow.
func (f *Follower) Drain(followLast func(context.Context)) {
	defer f.cancel()
	defer time.AfterFunc(drainTimeout, f.cancel).Stop()
	followLast(f.ctx)
	for _, run := range f.streams {
		run.stopFollowing()
	}
	f.running.Wait()
}
