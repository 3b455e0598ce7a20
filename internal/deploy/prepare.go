package deploy

import (
	"context"
	"errors"
	"sync"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/input"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
	"github.com/kdeploy/kdeploy/internal/validate"
)

// prepared is valid input, and what can be learned of the cluster before the lock is taken.
type prepared struct {
	steps    []*step
	filtered []*manifest.Object // left out by --selector-as-filter
	catalog  *cluster.Catalog
	lease    *lease.Lease
	leaseErr error
}

// prepare renders and validates, while the first round of requests is under way.
func (p *pipeline) prepare(ctx context.Context) (*prepared, error) {
	p.Progress.Phase(result.Validating)
	ready := &prepared{}
	asking, stopAsking := context.WithCancel(ctx)
	defer stopAsking()
	var requests sync.WaitGroup
	var surveyErr error
	requests.Go(func() { ready.catalog, surveyErr = p.survey(asking) })
	requests.Go(func() { ready.lease, ready.leaseErr = lease.Read(asking, p.Cluster, p.id()) })
	requests.Go(func() {
		if warning := p.Cluster.VersionWarning(asking); warning != "" {
			p.Progress.Warn(warning)
		}
	})

	loaded, err := p.load(ctx)
	if err != nil {
		stopAsking()
	}
	requests.Wait()
	switch {
	case err != nil:
		return nil, err
	case surveyErr != nil:
		return nil, surveyErr
	}
	ready.filtered = loaded.Skipped
	ready.steps, err = p.resolveKinds(loaded.Objects, ready.catalog)
	return ready, err
}

func (p *pipeline) survey(ctx context.Context) (*cluster.Catalog, error) {
	if p.Input.Global {
		return p.Cluster.Discover(ctx)
	}
	return p.Survey(ctx, p.result)
}

func (p *pipeline) load(ctx context.Context) (input.Loaded, error) {
	opts := p.Input
	opts.Keys.Cluster = p.keyFromCluster
	loaded, err := input.Load(ctx, opts)
	for _, warning := range loaded.Warnings {
		p.Progress.Warn(warning)
	}
	if p.Input.Global {
		return loaded, err
	}
	warning, problems := validate.Namespace(p.Cluster.Namespace, p.Protected, p.Prune)
	if warning != "" {
		p.Progress.Warn(warning)
	}
	return loaded, errors.Join(problems.Err(), err)
}
