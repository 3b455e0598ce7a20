package simnode

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/test/support/simnode/script"
)

// retryPeriod is how often the node looks again for something that is missing.
const retryPeriod = 500 * time.Millisecond

var errDeadline = errors.New("the pod's deadline has passed")

const deadlineMessage = "Pod was active on the node longer than the specified deadline"

// pod simulates one pod. Its containers change its state, and report sends that to the server.
type pod struct {
	*corev1.Pod // as first seen
	node        *Node
	address     string
	started     time.Time
	inits       []*container
	containers  []*container

	released      <-chan struct{}
	release       func()
	kill          func() // ends the containers
	stopReporting func() // ends the reports too
	changed       chan struct{}

	mu      sync.Mutex // also guards the containers' state
	latest  *corev1.Pod
	mounted bool
	stopped bool // no container runs, or ever will again
	expired bool
}

func (n *Node) startPod(ctx context.Context, object *corev1.Pod, address string) *pod {
	p := &pod{Pod: object, latest: object, node: n, address: address, started: time.Now(), changed: make(chan struct{}, 1)}
	for _, spec := range object.Spec.InitContainers {
		p.inits = append(p.inits, newContainer(p, spec, true))
	}
	for _, spec := range object.Spec.Containers {
		p.containers = append(p.containers, newContainer(p, spec, false))
	}
	released := make(chan struct{})
	p.released, p.release = released, sync.OnceFunc(func() { close(released) })
	known, stopReporting := context.WithCancel(ctx)
	alive, kill := context.WithCancel(known)
	p.stopReporting, p.kill = stopReporting, kill

	p.observe(object)
	p.notify()
	n.workers.Go(func() { p.run(alive) })
	n.workers.Go(func() { p.report(known) })
	return p
}

func (p *pod) observe(object *corev1.Pod) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if object.Generation != p.latest.Generation || object.DeletionTimestamp != nil {
		p.notify()
	}
	p.latest = object
	if _, released := object.Annotations[script.ReleaseAnnotation]; released {
		p.release()
	}
	if object.DeletionTimestamp != nil || finished(object.Status.Phase) {
		p.kill()
	}
}

func (p *pod) run(ctx context.Context) {
	if seconds := p.Spec.ActiveDeadlineSeconds; seconds != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(*seconds)*time.Second, errDeadline)
		defer cancel()
	}
	if p.mountVolumes(ctx) {
		p.update(func() { p.mounted = true })
		p.runContainers(ctx)
	}
	expired := errors.Is(context.Cause(ctx), errDeadline)
	if expired {
		p.node.eventsIn(p.Namespace).Event(p.Pod, corev1.EventTypeNormal, "DeadlineExceeded", deadlineMessage)
	}
	p.update(func() { p.stopped, p.expired = true, expired })
}

func (p *pod) mountVolumes(ctx context.Context) bool {
	for ctx.Err() == nil {
		err := p.checkVolumes(ctx)
		if err == nil {
			return true
		}
		p.node.eventsIn(p.Namespace).Event(p.Pod, corev1.EventTypeWarning, "FailedMount", err.Error())
		pause(ctx, retryPeriod)
	}
	return false
}

func (p *pod) runContainers(ctx context.Context) {
	var sidecars, containers sync.WaitGroup
	defer sidecars.Wait()
	ctx, stopSidecars := context.WithCancel(ctx)
	defer stopSidecars()

	for _, c := range p.inits {
		if !c.sidecar() {
			if !c.run(ctx) {
				return
			}
			continue
		}
		sidecars.Go(func() { c.run(ctx) })
		select {
		case <-c.hasStarted:
		case <-ctx.Done():
			return
		}
	}
	for _, c := range p.containers {
		containers.Go(func() { c.run(ctx) })
	}
	containers.Wait()
}

// update changes the pod's state and has it reported.
func (p *pod) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.notify()
}

func (p *pod) notify() {
	select {
	case p.changed <- struct{}{}:
	default: // the report that is due will include this change
	}
}

func finished(phase corev1.PodPhase) bool {
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
