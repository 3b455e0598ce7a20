package rollout

import (
	"maps"
	"slices"

	"github.com/kdeploy/kdeploy/internal/cluster/watch"
)

// watchCache holds the objects of one query, and knows which targets have read them.
type watchCache struct {
	*watch.Store
	query       watch.Query
	subscribers map[string]map[*trackedTarget]bool // by index key
}

func (c *watchCache) loading() bool { return !c.Listed && c.Err == nil }

// apply stores an update, and marks as dirty only the targets that it affects.
func (tr *tracker) apply(c *watchCache, update watch.Update) {
	keys, all := c.Apply(update)
	if all {
		for _, t := range tr.targets {
			if slices.Contains(t.caches, c) {
				tr.dirty[t] = true
			}
		}
		return
	}
	for _, key := range keys {
		maps.Copy(tr.dirty, c.subscribers[key])
	}
}

type cacheID struct {
	query   watch.Query
	indexer string
}
