package verdict

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// condition is an entry of status.conditions, of any kind.
type condition struct {
	Type, Status, Reason, Message string
	ObservedGeneration            int64
}

func (c condition) isTrue() bool      { return c.Status == "True" }
func (c condition) isFalse() bool     { return c.Status == "False" }
func (c condition) explained() string { return explained(c.Reason, c.Message) }

type conditions []condition

func conditionsOf(object *unstructured.Unstructured) (all conditions) {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	entries, _ := field.([]any)
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		text := func(key string) string { value, _ := fields[key].(string); return value }
		generation, _ := fields["observedGeneration"].(int64)
		all = append(all, condition{text("type"), text("status"), text("reason"), text("message"), generation})
	}
	return all
}

func (all conditions) find(kind string) condition {
	for _, each := range all {
		if each.Type == kind {
			return each
		}
	}
	return condition{}
}

func observedGeneration(object *unstructured.Unstructured) (generation int64, reported bool) {
	generation, reported, _ = unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	return generation, reported
}

// autoscalerSync outlasts the 15 seconds after which an autoscaler's conditions are rewritten.
const autoscalerSync = 20 * time.Second

func autoscaler(subject Subject, _ View) Verdict {
	all := conditionsOf(subject.Object)
	// autoscaling/v1 has no such field.
	if text, found := subject.Object.GetAnnotations()["autoscaling.alpha.kubernetes.io/conditions"]; found && all == nil {
		if err := json.Unmarshal([]byte(text), &all); err != nil {
			return waiting("its conditions cannot be understood: %v", err)
		}
	}
	active, able := all.find("ScalingActive"), all.find("AbleToScale")
	switch {
	case active.isTrue():
		return ready("scaling is active")
	case active.Reason == "ScalingDisabled":
		return ready("scaling is off while its target has 0 replicas")
	case active.isFalse():
		verdict := waiting("scaling is not active")
		if strings.HasPrefix(active.Reason, "FailedGet") {
			verdict.Message += ": " + active.explained()
		} else {
			verdict.Faults = []Fault{{Key: active.Reason, Message: active.explained(), Limit: autoscalerSync}}
		}
		return verdict
	case able.isFalse():
		return waiting("cannot scale: %s", able.explained())
	}
	return waiting("its controller has not yet reported")
}

func customDefinition(subject Subject, _ View) Verdict {
	all := conditionsOf(subject.Object)
	switch names := all.find("NamesAccepted"); {
	case names.isFalse():
		return failed("its names are not accepted: %s", names.explained())
	case names.isTrue() && all.find("Established").isTrue():
		return ready("established")
	}
	return waiting("not yet established")
}

func disruptionBudget(subject Subject, _ View) Verdict {
	if observed, _ := observedGeneration(subject.Object); observed < subject.Object.GetGeneration() {
		return unobserved(subject.Object.GetGeneration())
	}
	return ready("in effect")
}

func quota(q *corev1.ResourceQuota, _ Subject, _ View) Verdict {
	if !equality.Semantic.DeepEqual(q.Spec.Hard, q.Status.Hard) {
		return waiting("not yet in effect")
	}
	return ready("in effect")
}

// conventional judges a kind that has no rule here by the conventions that kstatus knows.
func conventional(subject Subject, _ View) Verdict {
	object := subject.Object
	readiness := conditionsOf(object).find("Ready")
	if readiness.ObservedGeneration != 0 && readiness.ObservedGeneration < object.GetGeneration() {
		return unobserved(object.GetGeneration())
	}
	computed, err := status.Compute(object)
	switch {
	case err != nil:
		return unverified("exists, but its status follows no known convention, so it is assumed healthy")
	case computed.Status == status.FailedStatus:
		return failed("%s", explained("stalled", computed.Message))
	case computed.Status != status.CurrentStatus:
		return waiting("%s", explained("not ready", computed.Message))
	case readiness.isTrue():
		return ready("ready")
	}
	return ready("exists")
}
