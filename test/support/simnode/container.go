package simnode

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/test/support/simnode/script"
)

// Back-off is reported in a kubelet's figures, but passes speedUp times as fast.
const (
	firstBackOff = 10 * time.Second
	maxBackOff   = 5 * time.Minute
	speedUp      = 10
)

// container takes one container from its image to its last restart.
type container struct {
	corev1.Container
	pod         *pod
	init        bool
	script      script.Script
	scriptErr   error
	hasStarted  <-chan struct{}
	markStarted func()

	status           corev1.ContainerStatus
	output, previous *output // of the latest run, and of the one before it
}

func newContainer(p *pod, spec corev1.Container, init bool) *container {
	c := &container{Container: spec, pod: p, init: init}
	c.script, c.scriptErr = script.Parse(p.Annotations[script.AnnotationPrefix+spec.Name])
	// The guides' tasks are an echo, so that their manifests need no annotation.
	if len(c.script) == 0 && len(spec.Command) > 0 && spec.Command[0] == "echo" {
		c.script = script.Script{{Verb: script.Log, Text: strings.Join(slices.Concat(spec.Command[1:], spec.Args), " ")}, {Verb: script.Exit}}
	}
	started := make(chan struct{})
	c.hasStarted, c.markStarted = started, sync.OnceFunc(func() { close(started) })
	waiting := &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	if len(p.Spec.InitContainers) > 0 {
		waiting.Reason = "PodInitializing"
	}
	c.status = corev1.ContainerStatus{Name: spec.Name, Image: spec.Image, Started: new(false), State: corev1.ContainerState{Waiting: waiting}}
	return c
}

func (c *container) sidecar() bool {
	return c.init && c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// longRunning is false for an init container that has to finish.
func (c *container) longRunning() bool { return !c.init || c.sidecar() }

func (c *container) created() bool { return c.status.ContainerID != "" }

func (c *container) succeeded() bool {
	return c.status.State.Terminated != nil && c.status.State.Terminated.ExitCode == 0
}

func (c *container) restartsAfter(exitCode int32) bool {
	switch policy := c.pod.Spec.RestartPolicy; {
	case c.sidecar():
		return true
	case policy == corev1.RestartPolicyNever:
		return false
	case policy == corev1.RestartPolicyOnFailure || c.init:
		return exitCode != 0
	}
	return true
}

// run returns when the container will not run again, and reports whether it ended well.
func (c *container) run(ctx context.Context) bool {
	if !c.pullImage(ctx) {
		return false
	}
	var backOff time.Duration
	for restarts := int32(0); ; restarts++ {
		env, ok := c.awaitEnvironment(ctx)
		if !ok {
			return false
		}
		c.event(corev1.EventTypeNormal, "Created", "Created container: "+c.Name)
		p := &process{container: c, id: "containerd://" + rand.Text(), restarts: restarts, env: env, output: newOutput()}
		ending := p.run(ctx)
		if ctx.Err() != nil || !c.restartsAfter(ending.ExitCode) {
			return ending.ExitCode == 0
		}
		if !c.awaitRestart(ctx, ending, backOff) {
			return false
		}
		backOff = nextBackOff(backOff)
	}
}

// awaitRestart reports the container as terminated for half of the back-off. A kubelet may do so for all of it.
func (c *container) awaitRestart(ctx context.Context, ending *corev1.ContainerStateTerminated, backOff time.Duration) bool {
	if backOff == 0 {
		return pause(ctx, retryPeriod)
	}
	name := fmt.Sprintf("%s_%s(%s)", c.pod.Name, c.pod.Namespace, c.pod.UID)
	c.event(corev1.EventTypeWarning, "BackOff", fmt.Sprintf("Back-off restarting failed container %s in pod %s", c.Name, name))
	if !pause(ctx, backOff/speedUp/2) {
		return false
	}
	c.waitAfter(ending, "CrashLoopBackOff", fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", backOff, c.Name, name))
	return pause(ctx, backOff/speedUp/2)
}

func nextBackOff(last time.Duration) time.Duration { return min(max(2*last, firstBackOff), maxBackOff) }

func (c *container) awaitEnvironment(ctx context.Context) (map[string]string, bool) {
	for ctx.Err() == nil {
		env, err := c.environment(ctx)
		if c.scriptErr != nil {
			err = c.scriptErr
		}
		if err == nil {
			return env, true
		}
		c.event(corev1.EventTypeWarning, "Failed", "Error: "+err.Error())
		c.wait("CreateContainerConfigError", err.Error())
		pause(ctx, retryPeriod)
	}
	return nil, false
}

func (c *container) wait(reason, message string) { c.waitAfter(nil, reason, message) }

func (c *container) waitAfter(ending *corev1.ContainerStateTerminated, reason, message string) {
	c.pod.update(func() {
		if ending == nil {
			ending = c.lastTermination()
		}
		c.status.LastTerminationState.Terminated = ending
		c.status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	})
}

func (c *container) lastTermination() *corev1.ContainerStateTerminated {
	if c.status.State.Terminated != nil {
		return c.status.State.Terminated
	}
	return c.status.LastTerminationState.Terminated
}

func (c *container) event(kind, reason, message string) {
	field := "containers"
	if c.init {
		field = "initContainers"
	}
	c.pod.node.eventsIn(c.pod.Namespace).Event(&corev1.ObjectReference{
		APIVersion: "v1", Kind: "Pod", Namespace: c.pod.Namespace, Name: c.pod.Name, UID: c.pod.UID,
		FieldPath: fmt.Sprintf("spec.%s{%s}", field, c.Name),
	}, kind, reason, message)
}
