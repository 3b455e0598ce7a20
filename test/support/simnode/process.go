package simnode

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/test/support/simnode/script"
)

const (
	exitCannotStart = 128
	exitKilled      = 137
	forever         = 100 * 365 * 24 * time.Hour
)

// process is one run of a container. Only waiting takes time, so one that never waits is never
// seen running, as is usual with a kubelet too.
type process struct {
	container *container
	id        string
	restarts  int32
	env       map[string]string
	output    *output
	started   metav1.Time
	unready   bool
}

func (p *process) run(ctx context.Context) *corev1.ContainerStateTerminated {
	defer p.output.close()
	c := p.container
	if c.script.Has(script.FailStart) {
		return p.failToStart()
	}
	p.started = metav1.Now()
	c.event(corev1.EventTypeNormal, "Started", "Started container "+c.Name)
	c.markStarted()
	ending := p.runSteps(ctx)
	ending.ContainerID, ending.StartedAt, ending.FinishedAt = p.id, p.started, metav1.Now()
	p.show(corev1.ContainerState{Terminated: ending}, !c.longRunning() && ending.ExitCode == 0)
	return ending
}

func (p *process) runSteps(ctx context.Context) *corev1.ContainerStateTerminated {
	for _, step := range p.container.script {
		switch step.Verb {
		case script.Log:
			p.output.print(script.Expand(step.Text, p.value))
		case script.Count:
			for i := range step.Number {
				p.output.print(strconv.Itoa(i + 1))
			}
		case script.Sleep:
			if !p.wait(ctx, step.Duration, nil) {
				return exited(exitKilled)
			}
		case script.Hold:
			if !p.wait(ctx, forever, p.container.pod.released) {
				return exited(exitKilled)
			}
		case script.Ready, script.Unready:
			p.unready = step.Verb == script.Unready
		case script.Exit:
			return exited(step.Number)
		case script.CrashOnce:
			if p.restarts == 0 {
				return exited(1)
			}
		case script.CrashUntilReleased:
			select {
			case <-p.container.pod.released:
			default:
				return exited(1)
			}
		case script.OOM:
			return &corev1.ContainerStateTerminated{ExitCode: exitKilled, Reason: "OOMKilled"}
		case script.FailStart, script.FailPull, script.FailPullOnce: // these act before the first step
		}
	}
	if !p.container.longRunning() {
		return exited(0)
	}
	p.wait(ctx, forever, nil)
	return exited(exitKilled)
}

func exited(code int) *corev1.ContainerStateTerminated {
	if code == 0 {
		return &corev1.ContainerStateTerminated{Reason: "Completed"}
	}
	return &corev1.ContainerStateTerminated{ExitCode: int32(code), Reason: "Error"}
}

func (p *process) value(name string) string {
	switch name {
	case "command":
		return expandVariables(strings.Join(p.container.Command, " "), p.env)
	case "args":
		return expandVariables(strings.Join(p.container.Args, " "), p.env)
	}
	return p.env[name]
}

// wait shows the container running until the time is up or released closes. It is false if killed.
func (p *process) wait(ctx context.Context, duration time.Duration, released <-chan struct{}) bool {
	c := p.container
	var probes <-chan time.Time
	if p.unready {
		probes = time.Tick(time.Second)
		c.event(corev1.EventTypeWarning, "Unhealthy", p.probeFailure())
	}
	p.show(corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: p.started}}, c.longRunning() && !p.unready)
	timeUp := time.After(duration)
	for {
		select {
		case <-probes:
			c.event(corev1.EventTypeWarning, "Unhealthy", p.probeFailure())
		case <-timeUp:
			return true
		case <-released:
			return true
		case <-ctx.Done():
			c.event(corev1.EventTypeNormal, "Killing", "Stopping container "+c.Name)
			return false
		}
	}
}

func (p *process) probeFailure() string {
	const failed = "Readiness probe failed: "
	switch probe, ip := p.container.ReadinessProbe, p.container.pod.address; {
	case probe != nil && probe.HTTPGet != nil:
		address := ip + ":" + probe.HTTPGet.Port.String()
		return fmt.Sprintf(`%sGet "http://%s%s": dial tcp %[2]s: connect: connection refused`, failed, address, probe.HTTPGet.Path)
	case probe != nil && probe.TCPSocket != nil:
		return fmt.Sprintf("%sdial tcp %s:%s: connect: connection refused", failed, ip, probe.TCPSocket.Port.String())
	}
	return failed
}

func (p *process) failToStart() *corev1.ContainerStateTerminated {
	c, program := p.container, "sleep"
	if len(c.Command) > 0 {
		program = expandVariables(c.Command[0], p.env)
	}
	ending := &corev1.ContainerStateTerminated{
		ExitCode: exitCannotStart, Reason: "StartError", ContainerID: p.id, StartedAt: metav1.Unix(0, 0), FinishedAt: metav1.Now(),
		Message: fmt.Sprintf("failed to create containerd task: failed to create shim task: OCI runtime create failed: "+
			"runc create failed: unable to start container process: exec: %q: stat %[1]s: no such file or directory: unknown", program),
	}
	c.event(corev1.EventTypeWarning, "Failed", "Error: "+ending.Message)
	if !c.restartsAfter(ending.ExitCode) {
		p.show(corev1.ContainerState{Terminated: ending}, false)
		return ending
	}
	c.pod.update(func() {
		p.makeCurrent(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "RunContainerError", Message: ending.Message}}, false)
		c.status.LastTerminationState.Terminated = ending
	})
	return ending
}

func (p *process) show(state corev1.ContainerState, ready bool) {
	p.container.pod.update(func() { p.makeCurrent(state, ready) })
}

// makeCurrent makes this run the one that the container's status and logs describe.
func (p *process) makeCurrent(state corev1.ContainerState, ready bool) {
	c := p.container
	if c.status.ContainerID != p.id {
		c.status.LastTerminationState.Terminated = c.lastTermination()
		c.status.ContainerID, c.status.RestartCount = p.id, p.restarts
		c.status.Image, c.status.ImageID = qualified(c.Image), imageID
		c.output, c.previous = p.output, c.output
	}
	c.status.State, c.status.Ready, c.status.Started = state, ready, new(state.Running != nil)
}
