package plan

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kdeploy/kdeploy/internal/apply"
	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/plan/neighbours"
	"github.com/kdeploy/kdeploy/internal/prune"
)

// Preflight asks the server what only it can tell: whether it accepts each write, and what each deletion
// would take with it. It returns the plan corrected by the answers, or every reason to refuse the deploy.
func Preflight(ctx context.Context, client *cluster.Client, p Plan) (Plan, error) {
	if p.Catalog == nil { // it was refused before any step was planned
		return p, errors.Join(p.Refusals...)
	}
	pruner := prune.NewPreview(client, p.Catalog, p.Scope)
	applier := &apply.Applier{Planner: p.Planner, Cluster: client, Pruner: pruner}

	permissions := client.Permissions()
	// A read-only user can still see a diff.
	checksPermissions := p.DryRuns || !p.DiffOnly

	var checks sync.WaitGroup
	var findings neighbours.Findings
	var neighboursErr error
	built := p
	p.Steps = slices.Clone(p.Steps)
	checks.Go(func() { findings, neighboursErr = checkNeighbours(ctx, client, built) })
	if candidates := p.Deletions(); checksPermissions {
		checks.Go(func() { _ = prune.CheckPermission(ctx, permissions, candidates) }) // so that the answers are ready below
	}
	var pruneErr error
	checks.Go(func() { p.Decisions, pruneErr = pruner.Check(ctx, p.Decisions) })
	failures, edits := make([]error, len(p.Steps)), make([]string, len(p.Steps))
	tryEach := func(dependsOnConfig bool) {
		_ = parallel.Each(client.Concurrency, p.Steps, func(i int, s Step) error {
			if s.dependsOnConfig != dependsOnConfig {
				return nil
			}
			p.Steps[i].Change, failures[i] = dryRun(ctx, applier, s, p.DryRuns)
			if failures[i] == nil && !s.refused && checksPermissions {
				failures[i] = apply.CheckPermissions(ctx, permissions, p.Steps[i].Change)
			}
			if failures[i] == nil {
				edits[i] = applier.EditWarning(ctx, p.Steps[i].Change, checksPermissions)
			}
			return nil
		})
	}
	var first sync.WaitGroup
	first.Go(func() { tryEach(false) })
	outside, outsideErr := built.ReadOutsideConfig(ctx, client)
	first.Wait()
	p.planRolls(outside)
	tryEach(true)
	checks.Wait()
	assignWaves(p.Steps)
	if p.refuse(outsideErr); outsideErr == nil {
		p.warnOfConfig()
	}
	for i, s := range p.Steps {
		for _, warning := range append([]string{edits[i]}, s.Warnings...) {
			if warning != "" {
				p.warn(warning)
			}
		}
	}

	if p.Prune && pruneErr == nil {
		pruneErr = p.finishPrune(ctx, pruner)
	}
	if pruneErr == nil && checksPermissions {
		pruneErr = prune.CheckPermission(ctx, permissions, p.Deletions())
	}
	p.refuse(pruneErr)
	for i, failure := range failures {
		p.refuse(apply.Explain(p.Steps[i].Change, client.Explain(p.judgeDryRun(&p.Steps[i], failure))))
	}
	if p.planWake(); checksPermissions {
		p.refuse(p.Wake.Check(ctx, client, p.DryRuns))
		p.refuse(p.checkDestroyTasks(ctx, client, permissions))
	}
	p.refuse(neighboursErr)
	p.addFindings(findings)
	if p.Prune && len(p.Refusals) == 0 {
		p.refuse(p.checkPruneSize())
	}
	if p.Diffs && len(p.Refusals) == 0 {
		p.refuse(addDiffs(p.Steps, p.Aliases, client.Redactor()))
	}
	return p, errors.Join(p.Refusals...)
}

// dryRun tries a step on the server. Unless all is set, it does so only to choose between an update and a replacement.
func dryRun(ctx context.Context, applier *apply.Applier, s Step, all bool) (apply.Change, error) {
	if s.refused {
		return s.Change, nil
	}
	change, err := applier.Complete(ctx, s.Change)
	if err != nil || s.NewKind || !all && !change.MayNeedReplacing() {
		return change, apply.Explain(change, applier.Cluster.Explain(err))
	}
	change, failure := applier.DryRun(ctx, change)
	if _, fromServer := errors.AsType[*apierrors.StatusError](failure); !fromServer || !s.unlisted || change.Live != nil {
		return change, failure
	}
	// The server checks the name last, so the failure may hide that the object exists.
	if change, err = applier.Refresh(ctx, change); err != nil {
		return change, apply.Explain(change, applier.Cluster.Explain(err))
	}
	if change.Live == nil {
		return change, failure
	}
	return applier.DryRun(ctx, change)
}

// judgeDryRun returns a dry run's failure, unless it is no reason to refuse the deploy.
func (p *Plan) judgeDryRun(s *Step, failure error) error {
	switch status, fromServer := errors.AsType[*apierrors.StatusError](failure); {
	case !fromServer:
	case apply.RefusesDryRuns(status):
		p.warn("some changes could not be tried in advance: " + status.Error())
		return nil
	case p.resolvedByEarlierWave(*s, status):
		s.Deferred = true
		return nil
	case p.DiffOnly && apierrors.IsForbidden(status) && strings.Contains(status.Error(), ` resource "`):
		return s.Source.Problem("the server refused its dry run: "+status.Error(),
			"a dry run needs permission to write; with a read-only user pass --no-preflight")
	}
	return failure
}
