package stacks_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestHolderPausesWhileItCannotRenew(t *testing.T) {
	t.Parallel()
	for name, takenOver := range map[string]bool{"and goes on afterwards": false, "and finds another holder afterwards": true} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			var writes, lateRenewals atomic.Int64
			var began atomic.Pointer[time.Time]
			overdue, recovered := make(chan struct{}), make(chan struct{})
			// The Lease stops answering at the first write, which is turned away once the lock is overdue.
			faulty, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
				switch {
				case writeTo("leases")(r) && began.Load() != nil:
					if time.Since(*began.Load()) >= 10*time.Second && lateRenewals.Add(1) == 1 {
						close(overdue)
					}
					return proxy.Block(recovered)
				case r.IsStackWrite() && writes.Add(1) == 1:
					began.Store(new(time.Now()))
					select {
					case <-overdue:
					case <-t.Context().Done():
					}
					return proxy.Status(http.StatusServiceUnavailable)
				}
				return nil
			})
			holder := faulty.Start("deploy", stackOf(h, "branch=a", harness.ConfigMap("late"))...)
			h.Eventually("another try to renew", func() bool { return lateRenewals.Load() >= 2 || !holder.Running() })
			check.Equal(t, "tries of the write", writes.Load(), 1)

			if takenOver {
				h.Patch(leaseOf("branch=a"), "spec: {holderIdentity: another runner}")
			}
			close(recovered)
			if output := holder.Wait(); takenOver {
				output.Fails("lost the lock on stack branch=a").Lacks("context canceled")
			} else {
				output.Succeeds()
			}
			check.Equal(t, "whether the write was made", h.Exists("ConfigMap/late"), !takenOver)
		})
	}
}
