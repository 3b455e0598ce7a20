package rollout

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/podlogs"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
)

const (
	// fetchTimeout limits each fetch of a target's events, logs or Secrets.
	fetchTimeout = 10 * time.Second
	// deadlineGrace is how long fetches may continue after the command's deadline.
	deadlineGrace = 5 * time.Second
	// maxDiagnoses limits the requests when a whole large stack fails at once.
	maxDiagnoses = 30
)

// diagnoser fetches events and logs in the background as soon as a target fails, before its pods can be
// deleted.
type diagnoser struct {
	Watcher
	logs      *podlogs.Reader
	ctx       context.Context
	release   func()
	fetches   sync.WaitGroup
	diagnoses int
}

// diagnosis is what was fetched about one target. Each goroutine writes its own fields, and they are read only
// after diagnoser.wait, so no lock is needed.
type diagnosis struct {
	readErrors []string
	events     []string
	logs       []result.Log

	eventNotes, logNotes []string // what could not be fetched

	crash     *verdict.Verdict // set by saveFirstCrash, as is the next
	crashLogs []result.Log
}

func newDiagnoser(ctx context.Context, w Watcher) *diagnoser {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			time.AfterFunc(deadlineGrace, cancel)
		} else {
			cancel()
		}
	})
	return &diagnoser{Watcher: w, logs: podlogs.NewReader(w.Cluster), ctx: detached, release: func() { stop(); cancel() }}
}

func (d *diagnoser) diagnose(t *trackedTarget) {
	found, samplePod := &t.diagnosis, t.verdict.SamplePod
	found.readErrors = t.readErrors()
	if d.diagnoses++; d.diagnoses > maxDiagnoses {
		return
	}
	if !d.NoEvents {
		objects := []verdict.Reference{{Kind: t.Object.GetKind(), Name: t.Object.GetName(), UID: t.Object.GetUID()}}
		if set := t.verdict.ReplicaSet; set != nil {
			objects = append(objects, *set)
		}
		if samplePod != nil && samplePod.UID != t.Object.GetUID() {
			objects = append(objects, verdict.Reference{Kind: "Pod", Name: samplePod.Name, UID: samplePod.UID})
		}
		d.fetchInBackground(func(ctx context.Context) {
			var unknown error
			var oldValuesUntil time.Time
			if samplePod != nil {
				unknown = d.logs.MaskLastRuns(ctx, samplePod)
				oldValuesUntil = d.logs.OldValuesUntil(samplePod)
			}
			isMasked := func(event *corev1.Event) bool {
				return samplePod != nil && unknown == nil && kube.LastSeen(event).After(oldValuesUntil)
			}
			found.events, found.eventNotes = d.events(ctx, t.Object.GetNamespace(), objects, t.writtenAt, isMasked)
			if unknown != nil {
				found.eventNotes = append(found.eventNotes, unknown.Error())
			}
		})
	}
	if !d.NoLogs && samplePod != nil {
		d.fetchInBackground(func(ctx context.Context) { found.logs, found.logNotes = d.logs.Tail(ctx, samplePod, d.LogLines) })
	}
}

// saveFirstCrash keeps the logs and exit code of a Job's first crash. With restartPolicy OnFailure, a Job that
// fails deletes its pod, and the logs go with it.
func (d *diagnoser) saveFirstCrash(t *trackedTarget) {
	found, samplePod := &t.diagnosis, t.verdict.SamplePod
	if found.crash != nil || kube.KindOf(t.Object) != kube.Job ||
		samplePod == nil || samplePod.Spec.RestartPolicy != corev1.RestartPolicyOnFailure {
		return
	}
	found.crash = new(t.verdict)
	if !d.NoLogs {
		d.fetchInBackground(func(ctx context.Context) { found.crashLogs, _ = d.logs.Tail(ctx, samplePod, d.LogLines) })
	}
}

func (d *diagnoser) fetchInBackground(fetch func(context.Context)) {
	d.fetches.Go(func() {
		ctx, cancel := context.WithTimeout(cluster.FewRetries(d.ctx), fetchTimeout)
		defer cancel()
		fetch(ctx)
	})
}

func (d *diagnoser) wait() {
	d.fetches.Wait()
	d.release()
}

func (e *diagnosis) addedTo(health result.Health) result.Health {
	health.Events, health.Logs = e.events, e.logs
	if len(health.Logs) == 0 {
		health.Logs = e.crashLogs
	}
	health.Notes = slices.Clone(health.Notes)
	var crashNotes []string
	if e.crash != nil && health.ExitCode == nil {
		health.ExitCode, crashNotes = e.crash.ExitCode, e.crash.Notes
	}
	for _, note := range slices.Concat(crashNotes, e.readErrors, e.eventNotes, e.logNotes) {
		if !slices.Contains(health.Notes, note) {
			health.Notes = append(health.Notes, note)
		}
	}
	return health
}
