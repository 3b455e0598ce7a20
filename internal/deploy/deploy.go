// Package deploy is the pipeline: render, validate, lock, plan, apply, verify, prune.
// Planning writes nothing and yields a value, which Diff describes and Run carries out.
package deploy

import (
	"context"
	"errors"
	"time"

	"github.com/kdeploy/kdeploy/internal/input"
	"github.com/kdeploy/kdeploy/internal/operation"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// Options are what the user asked for.
type Options struct {
	Input          input.Options
	Protected      []string
	Prune          bool
	MaxPrune       prune.Limit
	PruneFirst     []string // as KIND/NAME
	DeleteData     bool
	Adopt          bool
	AdoptAll       bool
	ServerSide     bool
	ForceConflicts bool
	Preflight      bool
	Verify         bool
	TTL            *time.Duration // nil keeps the stack's earlier one
	Diffs          bool           // put each change's diff in the result
}

// pipeline is one deploy or diff.
type pipeline struct {
	operation.Env
	Options
	result *result.Result
}

func (p *pipeline) id() lease.ID {
	return lease.ID{Selector: p.Input.Selector.String(), Global: p.Input.Global}
}

func (p *pipeline) fail(ctx context.Context, err error) { p.result.Fail(ctx, p.Cluster.Conclude(err)) }

// Run deploys a stack, and says what happened in res.
func Run(ctx context.Context, env operation.Env, opts Options, res *result.Result) {
	p := &pipeline{Env: env, Options: opts, result: res}
	res.Refused = true

	prepared, err := p.prepare(ctx)
	if err != nil {
		p.fail(ctx, err)
		return
	}

	lock, found, err := p.lockAndRead(ctx, prepared)
	if err != nil {
		p.fail(ctx, err)
		return
	}
	ctx = lock.Context()

	plan, err := p.plan(ctx, prepared, lock.Record(), found)
	if err == nil {
		err = p.recordIntent(lock, plan)
	}
	if err != nil {
		p.fail(ctx, err)
		p.unlockUntouched(lock)
		return
	}
	res.Refused = false

	err = p.carryOut(ctx, lock, plan)
	res.Resources = plan.resources()
	p.fail(ctx, err)
	p.recordOutcome(lock, plan)
}

// errUnhealthy stops the pipeline at a bad verdict, which the result shows on its object.
var errUnhealthy = errors.New("an object did not become ready")

func (p *pipeline) carryOut(ctx context.Context, lock *lease.Lock, plan *plan) error {
	p.announce(plan)
	err := p.pruneFirst(ctx, lock, plan)
	if err == nil {
		err = p.applyWaves(ctx, lock, plan)
	}
	if err == nil && p.Verify {
		err = p.verify(ctx, plan)
	}
	if err == nil {
		return p.prune(ctx, lock, plan)
	}
	plan.cancelPrune()
	if errors.Is(err, errUnhealthy) {
		return context.Cause(ctx)
	}
	return err
}

// Diff plans as Run does, and says in res what Run would do. It takes no lock and writes nothing.
func Diff(ctx context.Context, env operation.Env, opts Options, res *result.Result) {
	opts.Diffs = true
	p := &pipeline{Env: env, Options: opts, result: res}
	res.Refused, res.DryRun = true, true

	prepared, err := p.prepare(ctx)
	var record lease.Record
	if err == nil {
		record, err = p.readRecord(prepared)
	}
	var plan *plan
	if err == nil {
		p.Progress.Phase(result.Planning)
		plan, err = p.plan(ctx, prepared, record, p.read(ctx, prepared, record))
	}
	if err != nil {
		p.fail(ctx, err)
		return
	}
	for _, step := range plan.steps {
		step.done = true
	}
	res.Refused, res.Resources = false, plan.resources()
}
