package rollout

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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
)

const (
	reconnectPause = time.Second
	// drainTime bounds the reading of what is left of the logs once the wait is over.
	drainTime = time.Minute
)

// streamer passes on the output of tasks, each line once.
type streamer struct {
	Watcher
	secrets *secretReader
	ctx     context.Context
	cancel  context.CancelFunc
	streams map[runID]*stream
	running sync.WaitGroup
	backlog <-chan struct{} // closed once the runs that were over when first seen have been read

	mutex sync.Mutex
	sent  map[logID]int // how many lines have been passed on
}

// runID is one run of one container.
type runID struct {
	pod       types.UID
	container string
	restarts  int32
}

type stream struct {
	pod       *corev1.Pod
	container string
	live      context.Context
	end       context.CancelFunc // says that the run is over, or no longer awaited
	restarted atomic.Bool
	heard     atomic.Bool
}

// logID tells logs apart by their first line and its time. Asking by run would not do: a container
// may have been restarted, or its log rotated, since its status was written.
type logID struct {
	pod              types.UID
	container, first string
}

func newStreamer(d *doctor) *streamer {
	ctx, cancel := context.WithCancel(d.ctx)
	return &streamer{Watcher: d.Watcher, secrets: d.secrets, ctx: ctx, cancel: cancel, streams: map[runID]*stream{}, sent: map[logID]int{}}
}

// follow starts a stream for each run that the pods show, and ends those that are over.
func (s *streamer) follow(pods []*corev1.Pod) {
	for _, pod := range pods {
		for _, container := range kube.Containers(pod) {
			id := runID{pod.UID, container.Name, container.RestartCount}
			down := container.State.Running == nil
			if down && container.State.Terminated == nil && container.LastTerminationState.Terminated == nil {
				continue
			}
			if id.restarts > 0 && container.State.Waiting == nil {
				s.open(pod, runID{id.pod, id.container, id.restarts - 1}, true, true)
			}
			s.open(pod, id, down, false)
		}
	}
}

func (s *streamer) open(pod *corev1.Pod, id runID, over, restarted bool) {
	run, known := s.streams[id]
	if !known {
		run = &stream{pod: pod, container: id.container}
		run.live, run.end = context.WithCancel(s.ctx)
		s.streams[id] = run
	}
	// What was read as this run's log may have been the next run's, so it is read once more.
	again := restarted && !run.restarted.Swap(true)
	if over {
		run.end()
	}
	if known && !again {
		return
	}
	if over {
		// What has already ended is read in the order in which it ran.
		before, read := s.backlog, make(chan struct{})
		s.backlog = read
		s.running.Go(func() { defer close(read); s.relay(run, before) })
		return
	}
	before := s.backlog
	s.running.Go(func() { s.relay(run, before) })
}

// relay follows a run while it is live, and then reads its log once more: a followed log can end
// early without any error.
func (s *streamer) relay(run *stream, after <-chan struct{}) {
	if after != nil {
		<-after
	}
	if warnings := s.secrets.learn(s.ctx, run.pod); s.ctx.Err() == nil {
		for _, warning := range warnings {
			s.Progress.Warn(warning)
		}
	}
	for run.live.Err() == nil {
		if err := s.copy(run.live, run, true); apierrors.IsForbidden(err) || cluster.Sleep(run.live, reconnectPause) != nil {
			break
		}
	}
	err := s.copy(s.ctx, run, false)
	if errors.Is(err, errLostLog) && run.heard.Load() {
		return // It was followed while it ran.
	}
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) && cluster.Sleep(s.ctx, reconnectPause) == nil {
		err = s.copy(s.ctx, run, false)
	}
	if err != nil && s.ctx.Err() == nil && !apierrors.IsNotFound(err) && !apierrors.IsBadRequest(err) {
		s.Progress.Warn(fmt.Sprintf("the logs of Pod/%s are incomplete: %v", run.pod.Name, err))
	}
}

// copy reads a run's log from its start, and passes on the lines that are new.
func (s *streamer) copy(ctx context.Context, run *stream, follow bool) error {
	source := run.pod.Name
	if len(run.pod.Spec.InitContainers)+len(run.pod.Spec.Containers) > 1 {
		source += "/" + run.container
	}
	id, read := logID{pod: run.pod.UID, container: run.container}, 0
	options := &corev1.PodLogOptions{Container: run.container, Follow: follow, Previous: run.restarted.Load(), Timestamps: true}
	return s.readLog(ctx, run.pod, options, func(line string) {
		if read++; read == 1 {
			id.first = line
			run.heard.Store(true)
		}
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if read > s.sent[id] {
			s.sent[id] = read
			s.Progress.Logged(source, withoutTimestamp(line))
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

// drain returns once all that the targets' containers have written has been passed on.
func (s *streamer) drain(targets []*tracked) {
	defer s.cancel()
	defer time.AfterFunc(drainTime, s.cancel).Stop()
	for _, t := range targets {
		if t.StreamLogs && kube.KindOf(t.Object) == kube.Job {
			s.follow(s.lastPods(t))
		}
	}
	for _, run := range s.streams {
		run.end()
	}
	s.running.Wait()
}

// lastPods reads a Job's pods afresh, because the news that it is over may have outrun theirs.
func (s *streamer) lastPods(job *tracked) (pods []*corev1.Pod) {
	list, err := s.Cluster.Core.Pods(job.Object.GetNamespace()).List(s.ctx, metav1.ListOptions{LabelSelector: job.podLabels})
	if err != nil {
		if s.ctx.Err() == nil {
			s.Progress.Warn(fmt.Sprintf("the logs of %s may be incomplete: %v", job.Ref(), err))
		}
		return nil
	}
	for i := range list.Items {
		if metav1.IsControlledBy(&list.Items[i], job.Object) {
			pods = append(pods, &list.Items[i])
		}
	}
	return pods
}
