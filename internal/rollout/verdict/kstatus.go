package verdict

import (
	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
)

// conventional judges a kind that has no rule here by the conventions that kstatus knows.
func byKstatus(subject Subject, _ View) Verdict {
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
