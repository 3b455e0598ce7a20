package apply

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// Plan decides what to do about the object, given what is live under its name (nil for nothing).
// It refuses an object that is someone else's.
func (a *Applier) Plan(ctx context.Context, c *Change, live *unstructured.Unstructured) error {
	c.Live, c.Preview, c.Reason, c.handOver = live, nil, "", false
	c.desired = a.desired(c)
	if live == nil {
		c.Action = result.Created
		return a.planCreation(c)
	}
	if c.Kind.GroupKind() == workload.Secret {
		a.Redactor.AddSecret(live)
	}
	guest, err := a.checkOwner(c)
	if err != nil {
		return err
	}
	if _, marked := stack.MarkOf(live); marked && c.Runs() && c.posted != nil && live.GetUID() != c.condemned && !c.foundOwnCreation() {
		return c.Source.Problem("another deploy has just started a different run under this name", "deploy again when that one has finished")
	}
	if reason := a.whyRecreate(c); reason != "" {
		return a.planRecreation(ctx, c, reason)
	}
	return a.planUpdate(c, guest)
}

// Refresh reads the object again and plans from what it finds.
func (a *Applier) Refresh(ctx context.Context, c *Change) error {
	live, err := a.Cluster.Find(ctx, c.Kind, c.Name)
	if err != nil {
		return err
	}
	return a.Plan(ctx, c, live)
}

// desired is the template as it is sent, but for the mark and the last-applied annotation.
func (a *Applier) desired(c *Change) *unstructured.Unstructured {
	desired := c.Source.DeepCopy()
	desired.SetName(c.Name)
	desired.SetNamespace(a.Cluster.NamespaceFor(c.Kind))
	// An empty "annotations:" would be sent as an order to delete everyone's, a restart's too.
	for _, path := range workload.TemplatePaths(c.Kind.GroupKind()) {
		metadata := mapAt(desired.Object, append(path, "metadata")...)
		for key, value := range metadata {
			if value == nil {
				delete(metadata, key)
			}
		}
	}
	return desired
}

func (a *Applier) planCreation(c *Change) error {
	last, err := lastApplied(c.desired)
	if err != nil {
		return err
	}
	a.Selector.Mark(c.desired)
	if c.handOver = a.wantsServerSide(c, last); c.handOver {
		if err := checkServerSide(c); err != nil {
			return err
		}
	}
	c.write, err = wholeObject("POST", c, last)
	return err
}

func (a *Applier) planUpdate(c *Change, guest bool) error {
	past := readHistory(c.Live)
	if guest {
		keepOwnersLabels(c.desired, c.Live, past.original, a.StackLabels)
	}
	last, err := lastApplied(c.desired)
	if err != nil {
		return err
	}
	if mark, marked := stack.MarkOf(c.Live); !guest {
		a.Selector.Mark(c.desired)
	} else if marked {
		annotate(c.desired, stack.MarkKey, mark)
	}
	a.leaveReplicas(c, past)

	c.Action = result.Configured
	serverSide := a.wantsServerSide(c, last) || past.serverSide
	c.handOver = serverSide && !past.onlyServerSide
	if serverSide && c.method() != stack.MethodCreate {
		if err := checkServerSide(c); err != nil {
			return err
		}
	}
	switch c.method() {
	case stack.MethodCreate:
		c.handOver = false
		return a.planMarkOnly(c)
	case stack.MethodReplace:
		keepRestart(c.desired, c.Live)
		c.handOver = serverSide
		c.write, err = wholeObject("PUT", c, last)
		return err
	}
	if serverSide {
		last = ""
	}
	patch, err := a.threeWayPatch(c, past.original, last)
	switch {
	case err != nil:
		return err
	case patch.Body == nil:
		c.Action = result.Unchanged
	case past.onlyServerSide:
		// Where nobody asked for --server-side, hand edits are put back as on the client side.
		c.write, err = serverSideApply(c.desired, c.Live, a.ForceConflicts || !a.ServerSide)
	default:
		c.write = patch
	}
	return err
}

// planMarkOnly leaves an existing object as it is, except that it has to be tracked.
func (a *Applier) planMarkOnly(c *Change) (err error) {
	c.Reason = "its deploy method is create, so it is never updated"
	mark, marked := stack.MarkOf(c.desired)
	if liveMark, liveMarked := stack.MarkOf(c.Live); mark == liveMark && marked == liveMarked &&
		(mark != a.Selector.String() || a.Selector.Matches(c.Live.GetLabels())) {
		c.Action = result.Unchanged
		return nil
	}
	c.write, err = conditionalPatch(c, mergePatch, map[string]any{"metadata": map[string]any{
		"labels": a.Selector.Labels(nil),
		// The old annotation would say that the selector's labels were never applied.
		"annotations": map[string]*string{stack.MarkKey: &mark, stack.LastAppliedKey: nil},
	}})
	return err
}

// wholeObject is a POST, or a PUT over exactly the version that was read.
func wholeObject(verb string, c *Change, last string) (cluster.Write, error) {
	object := c.desired.DeepCopy()
	if !c.handOver {
		annotate(object, stack.LastAppliedKey, last)
	}
	if verb == "PUT" {
		object.SetUID(c.Live.GetUID())
		object.SetResourceVersion(c.Live.GetResourceVersion())
		startTracking(c, object.Object)
		// The controller would put it back, and every deploy would count as a change.
		if revision, counted := c.Live.GetAnnotations()[revisionKey]; counted {
			annotate(object, revisionKey, revision)
		}
	}
	body, err := json.Marshal(object.Object)
	return cluster.Write{Verb: verb, Name: c.Name, Body: body, Manager: stack.FieldManager}, err
}

func annotate(object *unstructured.Unstructured, key, value string) {
	setAt(object.Object, value, "metadata", "annotations", key)
}

// mapAt returns the map at path itself, not a copy, or nil.
func mapAt(fields map[string]any, path ...string) map[string]any {
	for _, name := range path {
		fields, _ = fields[name].(map[string]any)
	}
	return fields
}

// setAt sets the value at path, making maps on the way where there are none.
func setAt(fields map[string]any, value any, path ...string) {
	for _, name := range path[:len(path)-1] {
		if mapAt(fields, name) == nil {
			fields[name] = map[string]any{}
		}
		fields = mapAt(fields, name)
	}
	fields[path[len(path)-1]] = value
}
