package verdict

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/result"
)

// Fault is a problem that may clear up by itself, and fails the object if it does not.
type Fault struct {
	Key       string // identifies the fault from one verdict to the next
	Message   string
	SamplePod *corev1.Pod
	ExitCode  *int32
	// Began is the earliest time, by the cluster's clock, at which the fault can have begun.
	Began time.Time
	// Limit is how long the fault may last. Zero means that it is fatal at once or, if Attempt is set, that there
	// is no limit.
	Limit time.Duration
	// Attempt changes each time the cluster retries and fails. A change is fatal once the fault has lasted for
	// RetryGrace.
	Attempt    string
	RetryGrace time.Duration
	// Excuse says why the fault is not fatal yet. With one, it becomes so only when the object's own limit runs out.
	Excuse string
}

// FailedBy returns the verdict that results when fault becomes fatal.
func (v Verdict) FailedBy(fault Fault) Verdict {
	v.Notes = append([]string{v.Message}, v.Notes...)
	v.Status, v.Message, v.ExitCode, v.Faults = result.Failed, fault.Message, fault.ExitCode, nil
	if fault.SamplePod != nil {
		v.SamplePod = fault.SamplePod
	}
	return v
}

// OverdueFault finds a fault that, by the cluster's timestamps, has lasted longer than it may.
func OverdueFault(faults []Fault, now time.Time) (Fault, bool) {
	for _, fault := range faults {
		if now.Sub(fault.Began) > max(fault.Limit, fault.RetryGrace) {
			return fault, true
		}
	}
	return Fault{}, false
}
