package rollout

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
)

// safePod returns a pod whose status may be quoted. Every pod passes through here on its way to a rule, so no
// verdict holds a pod's text before its Secrets are masked. A pod with no message costs no request.
func (tr *tracker) safePod(pod *corev1.Pod) *corev1.Pod {
	if !verdict.HasMessage(pod) {
		return pod
	}
	ctx, cancel := context.WithTimeout(cluster.FewRetries(tr.diagnoser.ctx), fetchTimeout)
	defer cancel()
	if tr.diagnoser.logs.MaskLastRuns(ctx, pod) != nil {
		return verdict.WithoutRuntimeMessages(pod)
	}
	return pod
}

// safeSubject applies safePod to a target that is itself a Pod.
func (tr *tracker) safeSubject(t *trackedTarget) verdict.Subject {
	subject := t.subject()
	if kube.KindOf(t.current) != kube.Pod {
		return subject
	}
	if pod, err := kube.Typed[corev1.Pod](t.current); err == nil {
		if safe := tr.safePod(pod); safe != pod {
			fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(safe) // an API type always converts
			subject.Object = &unstructured.Unstructured{Object: fields}
		}
	}
	return subject
}

// withholdPodOutput blanks an event that can hold a pod's command or output, as those of probes and hooks do.
func withholdPodOutput(event *corev1.Event) {
	switch event.Reason {
	case "FailedScheduling", "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "BackOff", "Evicted", "Preempted":
	default:
		event.Message = verdict.Withheld
	}
}
