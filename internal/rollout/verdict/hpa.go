package verdict

import (
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/result"
)

const (
	// hpaSyncLimit is longer than the 15 seconds between updates of an HPA's conditions.
	hpaSyncLimit = 20 * time.Second
	// hpaConditionsKey is the annotation in which autoscaling/v1 keeps its conditions.
	hpaConditionsKey = "autoscaling.alpha.kubernetes.io/conditions"
)

func hpa(subject Subject, _ View) Verdict {
	object := subject.Object
	observed, reported := observedGeneration(object)
	if reported && observed < object.GetGeneration() {
		return generationNotObserved(object.GetGeneration())
	}
	verdict := hpaByConditions(subject)
	if verdict.Status == result.Ready && observed == 0 && hpaStatusPredatesSpec(subject) {
		// The controller writes no status if it has nothing new to say, so only time shows that it agrees.
		verdict.Stability = Stability{For: hpaSyncLimit, Reason: "giving its controller time to check the new spec"}
	}
	return verdict
}

func hpaByConditions(subject Subject) Verdict {
	all := conditionsOf(subject.Object)
	if text, found := subject.Object.GetAnnotations()[hpaConditionsKey]; found && all == nil {
		if err := json.Unmarshal([]byte(text), &all); err != nil {
			return waiting("its conditions cannot be understood: %v", err)
		}
	}
	active, able := all.find("ScalingActive"), all.find("AbleToScale")
	switch {
	case able.isFalse() && able.Reason == "FailedGetScale":
		// The controller stops here, and leaves ScalingActive as it was.
		verdict := waiting("cannot scale")
		verdict.Faults = []Fault{{Key: able.Reason, Message: "cannot read its target: " + able.reasonAndMessage(), Limit: hpaSyncLimit}}
		return verdict
	case able.isFalse():
		return waiting("cannot scale: %s", able.reasonAndMessage())
	case active.isTrue():
		return ready("scaling is active")
	case active.Reason == "ScalingDisabled":
		return ready("scaling is off while its target has 0 replicas")
	case !active.isFalse():
		return waiting("its controller has not yet reported")
	case !strings.HasPrefix(active.Reason, "FailedGet"):
		verdict := waiting("scaling is not active")
		verdict.Faults = []Fault{{Key: active.Reason, Message: active.reasonAndMessage(), Limit: hpaSyncLimit}}
		return verdict
	case subject.Passed && !hpaRetargeted(subject):
		// The new pods of a rollout have no metrics at first.
		return unverified("scaling was active, and now waits for metrics: %s", active.reasonAndMessage())
	}
	return waiting("scaling is not active: %s", active.reasonAndMessage())
}

// hpaRetargeted reports whether this run changed what the HPA scales, or by which metrics.
func hpaRetargeted(subject Subject) bool {
	if subject.Previous == nil || subject.Deployed == nil {
		return false
	}
	inputs := func(object *unstructured.Unstructured) map[string]any {
		spec := specOf(object)
		for _, field := range []string{"minReplicas", "maxReplicas", "behavior"} {
			delete(spec, field)
		}
		return spec
	}
	return !reflect.DeepEqual(inputs(subject.Previous), inputs(subject.Deployed))
}

// hpaStatusPredatesSpec stands in for observedGeneration, which most clusters' HPAs lack. A status that has changed
// since the write is about the new spec, because the controller's update would have conflicted otherwise.
func hpaStatusPredatesSpec(subject Subject) bool {
	written, now := subject.Deployed, subject.Object
	return hpaRetargeted(subject) && reflect.DeepEqual(written.Object["status"], now.Object["status"]) &&
		written.GetAnnotations()[hpaConditionsKey] == now.GetAnnotations()[hpaConditionsKey]
}
