package verdict

import (
	"time"

	"github.com/kdeploy/kdeploy/internal/annotation"
)

// firstStatus says when a kind's controller first writes a status.
type firstStatus int

const (
	prompt   firstStatus = iota // as soon as it sees the object
	late                        // perhaps only once something else has started
	optional                    // perhaps never
)

const (
	// noControllerLimit is long enough for a controller to restart and take its leader's lease.
	noControllerLimit = 2 * time.Minute
	// optionalStatusPeriod is how long to wait for a status that may never come.
	optionalStatusPeriod = 30 * time.Second

	noStatus = "no controller has reported on it"
)

// await judges an object that has no status, or none from the gateway that from names.
func (f firstStatus) await(subject Subject, from string) Verdict {
	if f == optional {
		return withoutOptionalStatus(subject)
	}
	verdict, check := waiting(noStatus), "its operator is running and watches this namespace"
	if from != "" {
		verdict, check = waiting("%s has not reported on it", from), "it exists, and that its controller is running"
	}
	verdict.Notes = []string{"check that " + check + "; to deploy without waiting for this object, annotate it kdeploy/required-rollout: none"}
	if _, annotated := annotatedLimit(subject); f == prompt && !annotated {
		verdict.Faults = []Fault{{Key: "no status " + from, Message: verdict.Message, Limit: noControllerLimit, Began: subject.Object.GetCreationTimestamp().Time}}
		verdict.Message = "waiting for its first status"
	}
	return verdict
}

// withoutOptionalStatus gives an object that was just written some time to get a status, and then passes it.
// The deploy warns of those that are not predeployed, once for each kind.
func withoutOptionalStatus(subject Subject) Verdict {
	if !subject.Written {
		return ready("exists")
	}
	verdict := ready("exists, but " + noStatus)
	verdict.Stability = Stability{For: optionalStatusPeriod, Reason: "waiting for its first status"}
	if limit, annotated := annotatedLimit(subject); annotated {
		verdict.Stability.For = min(limit, optionalStatusPeriod)
	}
	if isPredeployed(subject) {
		verdict.Warning = "could not be verified: " + noStatus + useConditions
	}
	return verdict
}

const useConditions = "; to wait until it is ready, annotate it with kdeploy/instance-rollout-conditions"

func isPredeployed(subject Subject) bool { return annotation.Predeployed.Of(subject.Object) == "true" }
