// Package verdict decides whether an object is healthy. Its rules make no request and read no
// clock: what depends on time is handed back as a Fault, a Hold or a Pace for a Timer to weigh,
// so a runner whose clock differs from the cluster's reaches the same verdicts.
package verdict

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/result"
)

// Subject is an object up for judgement.
type Subject struct {
	Object *unstructured.Unstructured
	// Definition holds the annotations of a custom resource's CRD.
	Definition map[string]string
	// Awaited says that the object was not ready when the wait began, or is otherwise in doubt.
	Awaited bool
	// Written is when this run wrote the object, by the cluster's clock, or zero.
	Written time.Time
	// Replaced, if set, is how many pods of an OnDelete workload must be new and ready.
	Replaced *int32
}

// Verdict is an object's state at one moment: ready, waiting or failed.
type Verdict struct {
	Status   result.Status
	Message  string
	Warning  string // why a ready object was not really verified
	Notes    []string
	ExitCode *int32

	Faults []Fault // what will fail a waiting object if it lasts
	Hold   Hold    // how long a ready object must stay so
	Pace   Pace

	Witness    *corev1.Pod // the pod that best shows what is wrong
	ReplicaSet *Reference  // a Deployment's newest
	Crashed    bool        // a container of this revision is down after a crash
}

// Reference names an object whose events are relevant.
type Reference struct {
	Kind, Name string
	UID        types.UID
}

// Fault is something wrong that may yet pass.
type Fault struct {
	Key      string // the same for as long as it is the same fault
	Message  string
	Witness  *corev1.Pod
	ExitCode *int32
	// Began is a time, by the cluster's clock, before which the fault cannot have begun.
	Began time.Time
	// Limit is how long the fault may last. If Attempt is set, zero means for ever.
	Limit time.Duration
	// Attempt changes each time that the cluster tries again and fails. A change after Patience is fatal.
	Attempt  string
	Patience time.Duration
}

// Pace is a Deployment's own deadline, which counts from the last change of Mark.
type Pace struct {
	Deadline time.Duration
	Mark     string
	Exceeded bool // according to the controller, which may be speaking of an earlier rollout
}

// Judge gives the verdict on subject. It asks view only for what the object itself leaves open.
func Judge(subject Subject, view View) Verdict {
	object := subject.Object
	if finished, _ := kube.Finished(object); !finished && object.GetDeletionTimestamp() != nil {
		return failed("is being deleted")
	}
	return ruleFor(subject).judge(subject, view)
}

func ready(format string, args ...any) Verdict {
	return Verdict{Status: result.Ready, Message: fmt.Sprintf(format, args...)}
}

func waiting(format string, args ...any) Verdict {
	return Verdict{Status: result.Waiting, Message: fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) Verdict {
	return Verdict{Status: result.Failed, Message: fmt.Sprintf(format, args...)}
}

// unverified passes an object that nobody should wait for, and says so.
func unverified(format string, args ...any) Verdict {
	verdict := ready(format, args...)
	verdict.Warning = verdict.Message
	return verdict
}

func unobserved(generation int64) Verdict {
	return waiting("its controller has not yet observed generation %d", generation)
}

// Failing is the verdict once fault has proved fatal.
func (v Verdict) Failing(fault Fault) Verdict {
	v.Notes = append([]string{v.Message}, v.Notes...)
	v.Status, v.Message, v.ExitCode, v.Faults = result.Failed, fault.Message, fault.ExitCode, nil
	if fault.Witness != nil {
		v.Witness = fault.Witness
	}
	return v
}

// Summary is the message together with the first fault, for an object that is still awaited.
func (v Verdict) Summary() string {
	if v.Status != result.Waiting || len(v.Faults) == 0 {
		return v.Message
	}
	return v.Message + "; " + v.Faults[0].Message
}
