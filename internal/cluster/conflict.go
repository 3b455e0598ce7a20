package cluster

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// conflictBackoff allows for a controller that is busy writing an object's status.
var conflictBackoff = wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.3, Jitter: 1}

// RetryOnConflict runs write. For as long as that fails in a way that isStale blames on an out-of-date read,
// it runs reread and then write again. reread must repeat every check that write depends on.
func RetryOnConflict(isStale func(error) bool, write, reread func() error) error {
	stale := false
	var last error
	// OnError would turn a context's error into nil, so the last error is kept here.
	_ = retry.OnError(conflictBackoff, func(error) bool { return stale }, func() error {
		if stale {
			if last, stale = reread(), false; last != nil {
				return last
			}
		}
		last = write()
		stale = last != nil && isStale(last)
		return last
	})
	return last
}
