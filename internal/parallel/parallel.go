// Package parallel runs independent work concurrently.
package parallel

import (
	"errors"

	"golang.org/x/sync/errgroup"
)

// Each calls work for every item, at most limit at a time, and joins the errors in the items' order.
// One failure does not stop the rest, so that a single run reports every problem.
func Each[T any](limit int, items []T, work func(i int, item T) error) error {
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(max(limit, 1))
	for i, item := range items {
		group.Go(func() error {
			errs[i] = work(i, item)
			return nil
		})
	}
	_ = group.Wait()
	return errors.Join(errs...)
}
