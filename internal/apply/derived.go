package apply

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// notDerived picks the fields that an update has to keep: what the server assigned, what admission added when the object
// was created, and what an older server had as its default.
func (a *Applier) notDerived(ctx context.Context, c *Change, fields []extra) ([]extra, error) {
	lost, immutable, err := a.removeFromLive(ctx, c, fields)
	kept := slices.Concat(lost, immutable)
	if len(kept) == 0 || err != nil {
		return nil, err
	}
	// A field that does not come back may be derived all the same. A first deploy shows that, unless a quota or
	// a clash with the live object refuses it, which proves nothing.
	fresh, err := a.tryAsNew(ctx, c, c.desired.Object)
	if err != nil {
		c.warnOfUnchecked(filter(kept, mayBeLeftBehind), err)
		return kept, unanswered(err)
	}
	suspects := filter(kept, func(e extra) bool { return !e.isIn(fresh) })
	outdated := filter(except(suspects, immutable...), mayBeLeftBehind)
	if suspects = except(suspects, outdated...); len(suspects) > 0 {
		earlier, err := a.tryAsNew(ctx, c, c.merge.original)
		if err != nil {
			c.warnOfUnchecked(filter(suspects, mayBeLeftBehind), err)
			return except(kept, outdated...), unanswered(err)
		}
		outdated = append(outdated, filter(suspects, func(e extra) bool { return e.isIn(earlier) })...)
	}
	return except(kept, outdated...), nil
}

// mayBeLeftBehind picks the defaults that may come from a template before the last, which kubectl's patch leaves behind.
func mayBeLeftBehind(e extra) bool { return e.author == byEarlierApply || e.stale }

func (c *Change) warnOfUnchecked(defaults []extra, refusal error) {
	if len(defaults) == 0 || unanswered(refusal) != nil {
		return
	}
	cause := "it keeps defaults that a first deploy may not give it: " + listPaths(defaults) +
		"; kdeploy checks them with a dry run of creating a copy, which was refused: " + refusal.Error()
	c.Warnings = append(slices.Clip(c.Warnings), c.Source.Problem(cause, "set them in the template, or deploy again once the server accepts such a copy").Error())
}

// unanswered returns err unless it is the server's answer.
func unanswered(err error) error {
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return nil
	}
	return err
}

// removeFromLive tries the object as it is now without some fields. The server puts back those that it derives.
func (a *Applier) removeFromLive(ctx context.Context, c *Change, fields []extra) (lost, immutable []extra, err error) {
	if len(fields) == 0 {
		return nil, nil, nil
	}
	write, err := c.patchTo(withoutServerFields(c.Live).DeepCopy(), fields, c.Live.GetAnnotations()[stack.LastAppliedKey])
	if err != nil {
		return nil, nil, err
	}
	without, err := a.try(ctx, c, write)
	switch {
	case err == nil:
		return filter(fields, func(e extra) bool { return !e.isIn(without) }), nil, nil
	case !isRefusal(err):
		return nil, nil, err
	case len(fields) == 1:
		return nil, fields, nil
	}
	for half := range slices.Chunk(fields, (len(fields)+1)/2) {
		someLost, someImmutable, err := a.removeFromLive(ctx, c, half)
		if err != nil {
			return nil, nil, err
		}
		lost, immutable = append(lost, someLost...), append(immutable, someImmutable...)
	}
	return lost, immutable, nil
}

// tryAsNew is a dry run of a first deploy. It takes another name, or the server would answer only that the object exists.
func (a *Applier) tryAsNew(ctx context.Context, c *Change, configuration map[string]any) (*unstructured.Unstructured, error) {
	const longestPrefix = 40 // a CronJob's name has at most 52 characters
	object := (&unstructured.Unstructured{Object: configuration}).DeepCopy()
	object.SetGroupVersionKind(c.Kind.GroupVersionKind)
	object.SetName(c.Name[:min(len(c.Name), longestPrefix)] + "0-dry-run")
	body, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	return a.try(ctx, c, cluster.Write{Verb: "POST", Body: withoutOwnAllocations(body, c.Live), Manager: stack.FieldManager})
}

func mayBeDerived(c *Change, e extra) bool {
	path, name := fieldPath(e.path.String()), e.path[len(e.path)-1].FieldName
	return name != nil && !e.aroundEdit && !isBlank(e.value) && !slices.Contains(path, "metadata") &&
		(c.Kind.GroupKind() != kube.Service || !slices.Contains(carriedOver, *name)) &&
		(c.Kind.GroupKind() != kube.Secret || path[0] != "data") // it may be a key that was once generated
}
