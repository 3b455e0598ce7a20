package simnode

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// report sends each change to the API server, and keeps trying while that is down.
func (p *pod) report(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.changed:
		}
		for p.send(ctx) != nil && pause(ctx, retryPeriod) {
			continue
		}
	}
}

func (p *pod) send(ctx context.Context) error {
	pods := p.node.client.Pods(p.Namespace)
	p.mu.Lock()
	object := p.latest.DeepCopy()
	p.mu.Unlock()

	// A finished pod is left alone, so that a test can evict one by patching its status.
	for !finished(object.Status.Phase) {
		p.describe(object)
		updated, err := pods.UpdateStatus(ctx, object, metav1.UpdateOptions{})
		if err == nil {
			object = updated
			break
		}
		if !apierrors.IsConflict(err) {
			return err
		}
		if object, err = pods.Get(ctx, p.Name, metav1.GetOptions{}); err != nil || object.UID != p.UID {
			return err
		}
	}

	grace := object.DeletionGracePeriodSeconds
	if grace == nil || *grace == 0 || !finished(object.Status.Phase) {
		return nil
	}
	return pods.Delete(ctx, p.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(p.UID)),
	})
}

// describe fills in the part of a pod's status that is the kubelet's.
func (p *pod) describe(object *corev1.Pod) {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := &object.Status
	status.ObservedGeneration = object.Generation
	status.StartTime = &metav1.Time{Time: p.started}
	status.HostIP, status.HostIPs = hostIP, []corev1.HostIP{{IP: hostIP}}
	if p.mounted {
		status.PodIP, status.PodIPs = p.address, []corev1.PodIP{{IP: p.address}}
	}
	status.InitContainerStatuses, status.ContainerStatuses = statuses(p.inits), statuses(p.containers)
	slices.SortFunc(status.ContainerStatuses, func(a, b corev1.ContainerStatus) int { return strings.Compare(a.Name, b.Name) })
	status.Phase = p.phase()
	if p.expired {
		status.Reason, status.Message = "DeadlineExceeded", deadlineMessage
	}
	for _, condition := range p.conditions(status.Phase) {
		setCondition(object, condition)
	}
}

func statuses(containers []*container) (all []corev1.ContainerStatus) {
	for _, c := range containers {
		all = append(all, *c.status.DeepCopy())
	}
	return all
}

func (p *pod) phase() corev1.PodPhase {
	switch {
	case p.stopped && !p.expired && len(namesWithout(p.containers, (*container).succeeded)) == 0:
		return corev1.PodSucceeded
	case p.stopped:
		return corev1.PodFailed
	case len(namesWithout(p.containers, (*container).created)) > 0:
		return corev1.PodPending
	}
	return corev1.PodRunning
}

func (p *pod) conditions(phase corev1.PodPhase) []corev1.PodCondition {
	sandbox := corev1.PodCondition{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionFalse}
	if p.mounted && !p.stopped {
		sandbox.Status = corev1.ConditionTrue
	}
	initialized := conditionOf(corev1.PodInitialized, "ContainersNotInitialized", "incomplete",
		namesWithout(p.inits, func(c *container) bool { return c.succeeded() || c.sidecar() && c.created() }))
	ready := conditionOf(corev1.PodReady, "ContainersNotReady", "unready",
		namesWithout(slices.Concat(p.inits, p.containers), func(c *container) bool { return c.status.Ready || !c.longRunning() }))
	if finished(phase) {
		ready = corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "PodFailed"}
	}
	if phase == corev1.PodSucceeded {
		initialized.Reason, ready.Reason = "PodCompleted", "PodCompleted"
	}
	containersReady := ready
	containersReady.Type = corev1.ContainersReady
	return []corev1.PodCondition{sandbox, initialized, ready, containersReady, {Type: corev1.PodScheduled, Status: corev1.ConditionTrue}}
}

func conditionOf(kind corev1.PodConditionType, reason, adjective string, laggards []string) corev1.PodCondition {
	if len(laggards) == 0 {
		return corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue}
	}
	return corev1.PodCondition{
		Type: kind, Status: corev1.ConditionFalse, Reason: reason,
		Message: fmt.Sprintf("containers with %s status: %s", adjective, laggards),
	}
}

func namesWithout(containers []*container, quality func(*container) bool) (names []string) {
	for _, c := range containers {
		if !quality(c) {
			names = append(names, c.Name)
		}
	}
	return names
}

func setCondition(object *corev1.Pod, condition corev1.PodCondition) {
	condition.ObservedGeneration, condition.LastTransitionTime = object.Generation, metav1.Now()
	for i, old := range object.Status.Conditions {
		if old.Type != condition.Type {
			continue
		}
		if old.Status == condition.Status {
			condition.LastTransitionTime = old.LastTransitionTime
		}
		object.Status.Conditions[i] = condition
		return
	}
	object.Status.Conditions = append(object.Status.Conditions, condition)
}
