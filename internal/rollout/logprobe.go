package rollout

import (
	"time"

	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
)

// statusLag is how long to wait for the pod's status to show an exit that the probe suggests.
const statusLag = 20 * time.Second

// logProbe checks that a container is really running during its stability period. A busy kubelet can report a
// dead container as ready for many seconds, but closes its followed log as soon as the runtime says that it
// has stopped.
type logProbe struct {
	key           string
	done, stopped bool
}

// probeLog starts a logProbe if one is needed, and reports whether its result is in. If the log was closed, it
// lengthens the stability period. It never fails the target, because a log can close for other reasons.
func (tr *tracker) probeLog(t *trackedTarget, stability *verdict.Stability) (done bool) {
	pod, container := stability.Pod, stability.Container
	if pod == nil {
		return true
	}
	if key := string(pod.UID) + stability.ResetKey; t.logProbe == nil || t.logProbe.key != key {
		p := &logProbe{key: key}
		t.logProbe = p
		go func() {
			stopped := tr.diagnoser.logs.LogEnds(tr.diagnoser.ctx, pod, container)
			tr.post(func() { p.done, p.stopped, tr.dirty[t] = true, stopped, true })
		}()
	}
	if t.logProbe.stopped {
		stability.For = statusLag
	}
	return t.logProbe.done
}
