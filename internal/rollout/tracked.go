package rollout

import (
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/cluster/watch"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
)

// tracked is a target and what a supervisor knows of it.
type tracked struct {
	Target
	order     int
	self      watch.Query // finds the target
	podLabels string      // finds its pods and ReplicaSets
	feeds     []*feed     // all that its verdicts have drawn on

	current *unstructured.Unstructured
	written time.Time // by the cluster's clock
	verdict verdict.Verdict
	health  result.Health
	timer   *verdict.Timer
	alarm   *time.Timer
	pulse   *pulse

	oldRestarts map[string]int32 // by pod and container, as first seen

	awaited   bool // it needed a watch
	announced bool
	final     bool
	evidence  evidence
}

func (t *tracked) subject() verdict.Subject {
	return verdict.Subject{Object: t.current, Definition: t.Definition, Awaited: t.awaited || t.Recheck, Written: t.written, Replaced: t.Replaced}
}

func (t *tracked) begin(now time.Time) {
	if !t.Submitted.IsZero() {
		now = t.Submitted
		t.written = t.Object.GetCreationTimestamp().Time
		for _, entry := range t.Object.GetManagedFields() {
			if entry.Subresource == "" && entry.Time != nil && entry.Time.After(t.written) {
				t.written = entry.Time.Time
			}
		}
	}
	t.timer = verdict.NewTimer(now, t.subject())
}

func (t *tracked) stopAlarm() {
	if t.alarm != nil {
		t.alarm.Stop()
	}
}

// isOutOfTouch reports whether a fault that the target still shows may in fact have passed.
func (t *tracked) isOutOfTouch() bool {
	return slices.ContainsFunc(t.feeds, func(f *feed) bool { return f.Listed && f.Err != nil && !apierrors.IsForbidden(f.Err) })
}

func (t *tracked) isLoading() bool { return slices.ContainsFunc(t.feeds, (*feed).loading) }

// lacksWitness reports whether a failed Job's pods, which hold the cause, are still being read.
func (t *tracked) lacksWitness(failure verdict.Verdict) bool {
	return failure.Witness == nil && kube.KindOf(t.Object) == kube.Job && t.isLoading()
}

// expired is the target's verdict once time has run out.
func (t *tracked) expired(reason string) verdict.Verdict {
	last := t.verdict
	last.Message = reason + ": " + last.Summary()
	last.Status = result.TimedOut
	return last
}

// blindSpots say what could not be read in judging the target.
func (t *tracked) blindSpots() []string {
	var notes []string
	for _, f := range t.feeds {
		note := fmt.Sprintf("%s could not be read: %v", f.query.Resource.Resource, f.Err)
		if apierrors.IsForbidden(f.Err) {
			note = "this account may not list " + f.query.Resource.Resource
		}
		if f.Err != nil && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}
