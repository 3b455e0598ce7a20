package verdict

import (
	"encoding/json"
	"strings"
	"time"
)

// hpaSyncLimit is longer than the 15 seconds between updates of an HPA's conditions.
const hpaSyncLimit = 20 * time.Second

func hpa(subject Subject, _ View) Verdict {
	all := conditionsOf(subject.Object)
	// autoscaling/v1 keeps its conditions in an annotation.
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
			verdict.Message += ": " + active.reasonAndMessage()
		} else {
			verdict.Faults = []Fault{{Key: active.Reason, Message: active.reasonAndMessage(), Limit: hpaSyncLimit}}
		}
		return verdict
	case able.isFalse():
		return waiting("cannot scale: %s", able.reasonAndMessage())
	}
	return waiting("its controller has not yet reported")
}
