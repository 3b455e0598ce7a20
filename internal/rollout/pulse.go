package rollout

import (
	"time"

	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
)

const (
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
			stopped := s.doctor.logs.LogEnds(s.doctor.ctx, pod, container)
			s.post(func() { p.taken, p.stopped, s.stale[t] = true, stopped, true })
		}()
	}
	if t.pulse.stopped {
		hold.For = statusLag
	}
	return t.pulse.taken
}
