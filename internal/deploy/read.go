package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/apply"
	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/operation"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// reading is the state of the cluster from which a plan is made.
type reading struct {
	live        inventory.Inventory
	definitions operation.Definitions
	autoscaled  sets.Set[apply.Scalable]
	err         error
}

// read makes all of the plan's lists at once.
func (p *pipeline) read(ctx context.Context, ready *prepared, record lease.Record) (found reading) {
	served := kindsOf(slices.DeleteFunc(slices.Clone(ready.steps), func(s *step) bool { return s.unserved }))
	request := inventory.Request{Selector: p.Input.Selector, Whole: served}
	if p.Prune || len(p.Input.Selector) == 0 {
		request.Metadata = inventory.Kinds(ready.catalog, p.Input.Global)
	}
	// Without a prune, an object whose kind cannot be listed is simply read by its name.
	var used []string
	if p.Prune {
		used = slices.Concat(record.Kinds, kindNames(ready.steps))
	}
	var requests sync.WaitGroup
	var definitionsErr, autoscalersErr error
	requests.Go(func() { found.definitions, definitionsErr = p.ReadDefinitions(ctx, served) })
	requests.Go(func() { found.autoscaled, autoscalersErr = p.autoscaled(ctx, ready.steps) })
	found.live, found.err = p.TakeInventory(ctx, ready.catalog, request, used)
	requests.Wait()
	found.err = errors.Join(found.err, definitionsErr, autoscalersErr)
	return found
}

// lockAndRead reads the cluster as the lock's holder sees it. While a free lock is being taken the
// lists are already under way, and they stand if it proves that nobody had the lock in between.
func (p *pipeline) lockAndRead(ctx context.Context, ready *prepared) (*lease.Lock, reading, error) {
	var early reading
	var ahead sync.WaitGroup
	readingAhead, stopReading := context.WithCancel(ctx)
	defer ahead.Wait()
	defer stopReading()
	if ready.lease.Free() {
		record := ready.lease.Record
		ahead.Go(func() { early = p.read(readingAhead, ready, record) })
	}
	lock, err := p.lock(ctx, ready)
	if err != nil {
		return nil, reading{}, err
	}
	p.Progress.Phase(result.Planning)
	if !lock.Uncontested() {
		stopReading()
		ahead.Wait()
		return lock, p.read(lock.Context(), ready, lock.Record()), nil
	}
	defer context.AfterFunc(lock.Context(), stopReading)()
	ahead.Wait()
	return lock, early, nil
}

func attachDefinitions(steps []*step, live operation.Definitions) error {
	var errs []error
	for _, s := range steps {
		if s.definition = live[s.Kind.GroupKind()]; s.definedBy != nil {
			s.definition = s.definedBy.GetAnnotations()
		} else if err := verdict.CheckDefinition(s.definition); err != nil {
			errs = append(errs, s.Source.Problem(fmt.Sprintf("its CustomResourceDefinition is annotated wrongly: %v", err), "correct the definition first", "kind"))
		}
	}
	return errors.Join(errs...)
}
