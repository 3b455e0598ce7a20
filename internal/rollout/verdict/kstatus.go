package verdict

import (
	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
)

// byKstatus judges a kind that has no rule of its own, by the status conventions that kstatus knows.
func byKstatus(subject Subject, _ View) Verdict {
	object := subject.Object
	readiness := conditionsOf(object).find("Ready")
	if readiness.ObservedGeneration != 0 && readiness.ObservedGeneration < object.GetGeneration() {
		return generationNotObserved(object.GetGeneration())
	}
	computed, err := status.Compute(object)
	switch {
	case err != nil:
		return unverified("exists, but its status follows no known convention, so it is assumed healthy")
	case computed.Status == status.FailedStatus:
		return failed("%s", reasonAndMessage("stalled", computed.Message))
	case computed.Status != status.CurrentStatus:
		return waiting("%s", reasonAndMessage("not ready", computed.Message))
	case readiness.isTrue():
		return ready("ready")
	}
	return ready("exists")
}
