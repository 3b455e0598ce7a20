package apply

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/kube/managed"
)

// resolveMerge finds out which extra fields an update has to remove, makes that its write, and returns its dry run.
// Most updates take one request: it leaves out the defaults next to the change, and the server puts the same ones back.
func (a *Applier) resolveMerge(ctx context.Context, c *Change) (*unstructured.Unstructured, error) {
	if err := a.keepWebhooksPolicy(ctx, c); err != nil {
		return nil, err
	}
	m := c.merge
	plain, removed := m.plain, m.reverted()
	mustPatch := len(removed) > 0 || m.mustPatch()
	// Server-side apply would keep a person's part of a map that has left the template.
	mustPatch = mustPatch || m.serverSide && m.revertEdits && wasEdited(c.Live)

	var plainPreview *unstructured.Unstructured
	if plain.Body != nil && (m.contested || !mustPatch && len(m.defaults) == 0) {
		var err error
		plain, plainPreview, err = a.tryOverEdits(ctx, c, plain)
		if err != nil && (!apierrors.IsInvalid(err) || !m.contested && len(m.extras) == 0) {
			return nil, c.guessWithoutDryRuns(err)
		}
		if mustPatch = mustPatch || err != nil; !mustPatch && len(m.defaults) == 0 {
			c.write, c.upgrade = plain, m.plainUpgrade
			return plainPreview, nil
		}
	}

	preview, err := a.tryWithout(ctx, c, slices.Concat(removed, m.defaults))
	if err != nil && !isRefusal(err) {
		return nil, c.guessWithoutDryRuns(err)
	}
	changed := filter(m.defaults, func(e extra) bool { return err != nil || !e.isIn(preview) })
	kept, checkErr := a.notDerived(ctx, c, changed)
	if checkErr != nil {
		return nil, checkErr
	}
	mustPatch = mustPatch || err != nil || len(kept) < len(changed) || restoresAField(c, preview)
	alternatives := m.alternatives()
	if removed = slices.Concat(removed, except(m.defaults, kept...)); len(kept) > 0 {
		if err == nil {
			alternatives = kept // since it passed without them
		}
		preview, err = a.tryWithout(ctx, c, removed)
	}
	if apierrors.IsInvalid(err) {
		mustPatch = true
		removed, preview, err = a.removeAlternatives(ctx, c, removed, alternatives, err)
	}
	switch {
	case err != nil:
		return nil, err
	case plain.Body == nil && len(removed) == 0 && !m.mustPatch():
		return c.Live.DeepCopy(), nil // what looked stale has to stay
	case mustPatch || slices.ContainsFunc(removed, isStaleDefault) || slices.ContainsFunc(kept, func(e extra) bool { return !e.isIn(preview) }):
		return preview, c.writeWithout(removed)
	case plainPreview != nil:
		preview = plainPreview
	}
	c.write, c.upgrade = plain, m.plainUpgrade
	return preview, nil
}

// restoresAField reports whether a field that has left the template came back beside a default. It may do so only
// when that default is left out too, as a StatefulSet's rollingUpdate does.
func restoresAField(c *Change, preview *unstructured.Unstructured) bool {
	return slices.ContainsFunc(c.merge.defaults, func(e extra) bool {
		parent := e.path[:len(e.path)-1]
		fields, _ := parent.In(preview.Object).(map[string]any)
		for name := range fields {
			path := parent.With(managed.Field(name))
			if name != "status" && path.In(c.Live.Object) != nil && path.In(c.merge.merged.Object) == nil {
				return true
			}
		}
		return false
	})
}

func (a *Applier) tryWithout(ctx context.Context, c *Change, removed []extra) (*unstructured.Unstructured, error) {
	write, err := c.patchWithout(removed)
	if err != nil {
		return nil, err
	}
	return a.try(ctx, c, write)
}

// isRefusal reports whether the server may have objected to the content of a write.
func isRefusal(err error) bool {
	return (apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)) && !RefusesDryRuns(err)
}

// guessWithoutDryRuns goes by managedFields alone, if err says that dry runs cannot be had. It returns err.
func (c *Change) guessWithoutDryRuns(err error) error {
	if defaults := filter(c.merge.defaults, mayBeLeftBehind); RefusesDryRuns(err) && len(defaults) > 0 {
		if err := c.writeWithout(slices.Concat(c.merge.reverted(), defaults)); err != nil {
			return err
		}
	}
	return err
}

// removeAlternatives follows a refusal. If the update passes without the alternatives,
// as few of them as possible are added to removed.
func (a *Applier) removeAlternatives(ctx context.Context, c *Change, removed, alternatives []extra, refusal error) ([]extra, *unstructured.Unstructured, error) {
	defaults, err := a.defaultsAmongEdits(ctx, c, removed)
	if err != nil {
		return nil, nil, err
	}
	if alternatives = slices.Concat(except(alternatives, defaults...), defaults); len(alternatives) == 0 {
		return nil, nil, a.blameExtras(ctx, c, removed, refusal)
	}
	removed = slices.Concat(removed, alternatives)
	preview, err := a.tryWithout(ctx, c, removed)
	if err != nil {
		return nil, nil, a.blameExtras(ctx, c, removed, err)
	}
	for _, e := range alternatives {
		switch with, err := a.tryWithout(ctx, c, except(removed, e)); {
		case err == nil:
			removed, preview = except(removed, e), with
		case !isRefusal(err):
			return nil, nil, err
		}
	}
	return removed, preview, nil
}

// defaultsAmongEdits picks the edits beside a change that the server puts back.
// managedFields credits a person who removes a field with the default that replaces it.
func (a *Applier) defaultsAmongEdits(ctx context.Context, c *Change, removed []extra) ([]extra, error) {
	edits := except(filter(c.merge.edits(), func(e extra) bool { return e.besideChange }), removed...)
	if len(edits) == 0 {
		return nil, nil
	}
	without, err := a.tryWithout(ctx, c, slices.Concat(removed, edits))
	if isRefusal(err) {
		return nil, nil
	}
	return filter(edits, func(e extra) bool { return err == nil && e.isIn(without) }), err
}
