package apply

import (
	"cmp"
	"context"

	"github.com/kdeploy/kdeploy/internal/manifest"
)

// WithSource plans the change again, for a template that has changed since. What the dry run showed still holds.
func (a *Applier) WithSource(ctx context.Context, c Change, source *manifest.Object) (Change, error) {
	reason := c.Reason
	c.Source = source
	err := a.replan(ctx, &c, c.Live)
	c.Reason = cmp.Or(reason, c.Reason)
	return c, Explain(c, a.Cluster.Explain(err))
}
