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
	// diagnosisTime bounds the search for one target's evidence.
	diagnosisTime = 10 * time.Second
	// overtime is how long evidence may still be fetched after the command's deadline.
	overtime = 5 * time.Second
	// mostDiagnoses bounds the requests when a whole large stack fails at once.
	mostDiagnoses = 30
)

// doctor fetches evidence in the background as soon as a target fails, before it can vanish.
type doctor struct {
	Watcher
	logs      *podlogs.Reader
	ctx       context.Context
	release   func()
	visits    sync.WaitGroup
	diagnoses int
}

// evidence is written by the doctor's goroutines, each to fields of its own, and read after finish.
type evidence struct {
	blindSpots []string
	events     []string
	logs       []result.Log
	notes      [3][]string // on events, logs and Secrets

	crash        *verdict.Verdict // a Job's first
	salvaged     []result.Log
	salvageNotes []string
}

func newDoctor(ctx context.Context, w Watcher) *doctor {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			time.AfterFunc(overtime, cancel)
		} else {
			cancel()
		}
	})
	return &doctor{Watcher: w, logs: podlogs.NewReader(w.Cluster), ctx: detached, release: func() { stop(); cancel() }}
}

func (d *doctor) examine(t *tracked) {
	found, witness := &t.evidence, t.verdict.Witness
	found.blindSpots = t.blindSpots()
	if d.diagnoses++; d.diagnoses > mostDiagnoses {
		return
	}
	// A failed probe's output is in an event, so this is needed even without logs.
	if witness != nil {
		d.visit(func(ctx context.Context) { found.notes[2] = d.logs.MaskSecrets(ctx, witness) })
	}
	if !d.NoEvents {
		subjects := []verdict.Reference{{Kind: t.Object.GetKind(), Name: t.Object.GetName(), UID: t.Object.GetUID()}}
		if set := t.verdict.ReplicaSet; set != nil {
			subjects = append(subjects, *set)
		}
		if witness != nil && witness.UID != t.Object.GetUID() {
			subjects = append(subjects, verdict.Reference{Kind: "Pod", Name: witness.Name, UID: witness.UID})
		}
		d.visit(func(ctx context.Context) {
			found.events, found.notes[0] = d.events(ctx, t.Object.GetNamespace(), subjects, t.written)
		})
	}
	if !d.NoLogs && witness != nil {
		d.visit(func(ctx context.Context) { found.logs, found.notes[1] = d.logs.Tail(ctx, witness, d.LogLines) })
	}
}

// salvage keeps the output and exit code of a Job's first crash. A Job that restarts its
// containers in place deletes their pod, logs and all, when it gives up.
func (d *doctor) salvage(t *tracked) {
	found, witness := &t.evidence, t.verdict.Witness
	if found.crash != nil || kube.KindOf(t.Object) != kube.Job ||
		witness == nil || witness.Spec.RestartPolicy != corev1.RestartPolicyOnFailure {
		return
	}
	found.crash = new(t.verdict)
	if !d.NoLogs {
		d.visit(func(ctx context.Context) { found.salvaged, _ = d.logs.Tail(ctx, witness, d.LogLines) })
		d.visit(func(ctx context.Context) { found.salvageNotes = d.logs.MaskSecrets(ctx, witness) })
	}
}

func (d *doctor) visit(fetch func(context.Context)) {
	d.visits.Go(func() {
		ctx, cancel := context.WithTimeout(cluster.Impatient(d.ctx), diagnosisTime)
		defer cancel()
		fetch(ctx)
	})
}

func (d *doctor) finish() {
	d.visits.Wait()
	d.release()
}

func (e *evidence) addedTo(health result.Health) result.Health {
	health.Events, health.Logs = e.events, e.logs
	if len(health.Logs) == 0 {
		health.Logs = e.salvaged
	}
	health.Notes = slices.Clone(health.Notes)
	var crashNotes []string
	if e.crash != nil && health.ExitCode == nil {
		health.ExitCode, crashNotes = e.crash.ExitCode, e.crash.Notes
	}
	for _, note := range slices.Concat(crashNotes, e.blindSpots, e.notes[0], e.notes[1], e.notes[2], e.salvageNotes) {
		if !slices.Contains(health.Notes, note) {
			health.Notes = append(health.Notes, note)
		}
	}
	return health
}
