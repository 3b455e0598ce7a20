package deploy

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

var errTTLNeedsLease = problem.Problem{
	Cause:  "--ttl is kept in the stack's Lease, and this account may not use Leases",
	Remedy: "grant it get, list, create, update and delete on leases.coordination.k8s.io, or leave out --ttl",
}

func (p *pipeline) lock(ctx context.Context, ready *prepared) (*lease.Lock, error) {
	p.Progress.Phase(result.Locking)
	var initial lease.Record
	initial.Renew(time.Now(), p.TTL)
	lock, err := p.Locker().AcquireFrom(ctx, p.id(), &initial, ready.lease, ready.leaseErr)
	switch {
	case !errors.Is(err, lease.ErrNotAllowed):
		return lock, err
	case p.TTL != nil:
		return nil, errTTLNeedsLease
	}
	p.WarnUnlocked()
	return lock, nil
}

// readRecord is lock's counterpart for a diff: it refuses the same things.
func (p *pipeline) readRecord(ready *prepared) (lease.Record, error) {
	switch forbidden := apierrors.IsForbidden(ready.leaseErr); {
	case forbidden && p.TTL != nil:
		return lease.Record{}, errTTLNeedsLease
	case ready.leaseErr != nil && !forbidden:
		return lease.Record{}, p.Cluster.Explain(ready.leaseErr)
	case ready.lease == nil:
		return lease.Record{}, nil
	}
	return ready.lease.Record, ready.lease.Unreadable
}

// unlockUntouched frees the lock after a refusal. A stack that never was keeps no Lease.
func (p *pipeline) unlockUntouched(lock *lease.Lock) {
	if record := lock.Record(); record.Result != "" {
		p.WarnIf(lock.Release(record))
	} else {
		p.WarnIf(lock.Remove())
	}
}

// recordIntent stores kinds and expiry before the first write, so that a killed deploy can be collected.
func (p *pipeline) recordIntent(lock *lease.Lock, plan *plan) error {
	if !plan.writes() {
		return nil
	}
	return lock.Save(p.record(lock, plan, lease.Unfinished))
}

func (p *pipeline) recordOutcome(lock *lease.Lock, plan *plan) {
	record := p.record(lock, plan, string(p.result.Verdict()))
	if p.Prune && p.result.Verdict() == result.Success {
		record.Kinds = plan.remainingKinds()
	}
	if lock.Real() {
		p.result.Expires = record.Expires
	}
	p.WarnIf(lock.Release(record))
}

func (p *pipeline) record(lock *lease.Lock, plan *plan, outcome string) lease.Record {
	record := lock.Record()
	record.Labels, record.Revision, record.Result = plan.applier.StackLabels, p.Input.CurrentSHA, outcome
	record.Kinds = sortedSet(slices.Concat(record.Kinds, plan.remainingKinds()))
	record.Claims = sortedSet(slices.Concat(record.Claims, plan.claims))
	record.Renew(time.Now(), p.TTL)
	return record
}

func sortedSet[T ~string](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}
