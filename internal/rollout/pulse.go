package rollout

import (
	"context"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
)

const (
	// pulseTime outlasts the second within which a kubelet ends the followed log of a dead container.
	pulseTime = 1500 * time.Millisecond
	// pulseLimit is how long a kubelet may take to answer at all.
	pulseLimit = 10 * time.Second
	// statusLag is how long the status gets to show a death that the pulse has shown.
	statusLag = 20 * time.Second
)

// pulse is a second opinion on a pod that is on probation. A busy kubelet can leave a dead
// container's status at ready for many seconds, but it ends a followed log on the runtime's word.
type pulse struct {
	of             string
	taken, stopped bool
}

// takePulse lengthens a probation whose container seems to have stopped, and reports whether the
// answer is in. It never fails a target: a log can end for other reasons.
func (s *supervisor) takePulse(t *tracked, hold *verdict.Hold) (taken bool) {
	pod, container := hold.Pod, hold.Container
	if pod == nil {
		return true
	}
	if of := string(pod.UID) + hold.Mark; t.pulse == nil || t.pulse.of != of {
		p := &pulse{of: of}
		t.pulse = p
		go func() {
			stopped := s.logEnds(s.doctor.ctx, pod, container)
			s.post(func() { p.taken, p.stopped, s.stale[t] = true, stopped, true })
		}()
	}
	if t.pulse.stopped {
		hold.For = statusLag
	}
	return t.pulse.taken
}

// logEnds reports whether the followed log of a container ends. Unable to tell, it says no.
func (w Watcher) logEnds(ctx context.Context, pod *corev1.Pod, container string) bool {
	ctx, cancel := context.WithTimeout(cluster.Impatient(ctx), pulseLimit)
	defer cancel()
	// Asking for a line has a talkative container's answer begin at once.
	options := &corev1.PodLogOptions{Container: container, Follow: true, TailLines: new(int64(1))}
	body, err := w.Cluster.Core.Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
	if err != nil {
		return false
	}
	defer func() { _ = body.Close() }()
	defer time.AfterFunc(pulseTime, cancel).Stop()
	_, err = io.Copy(io.Discard, body)
	return err == nil
}
