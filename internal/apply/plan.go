package apply

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/kube/managed"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// Plan decides what to do about the object, given what is live under its name (nil for nothing).
// It refuses an object that is someone else's. Applier.Complete does the part that needs requests.
func (p *Planner) Plan(c Change, live *unstructured.Unstructured) (Change, error) {
	err := p.plan(&c, live, nil)
	return c, err
}

func (p *Planner) plan(c *Change, live *unstructured.Unstructured, bySchema schemaPatcher) error {
	c.Live, c.Preview, c.Reason, c.upgrade, c.needsSchema = live, nil, "", false, false
	c.desired, c.restored, c.merge, c.Warnings = p.desired(c), false, nil, nil
	c.planAdditions()
	if live == nil {
		c.Action = result.Created
		return p.planCreation(c)
	}
	shared, err := p.checkOwner(c)
	if err != nil {
		return err
	}
	if _, marked := stack.MarkOf(live); marked && c.IsPodOrJob() && c.posted != nil && live.GetUID() != c.deleteFirst && !c.createdByThisDeploy() {
		return c.Source.Problem("another deploy has just started a different run under this name", "deploy again when that one has finished")
	}
	if reason := whyReplace(c); reason != "" {
		return p.planReplacement(c, reason)
	}
	if p.isUnchanged(c) {
		c.Action, c.write, c.flipsHeadless = result.Unchanged, cluster.Write{}, false
		return nil
	}
	return p.planUpdate(c, shared, bySchema)
}

// desired is the template as it is sent, but for the mark, the last-applied annotation and the additions.
func (p *Planner) desired(c *Change) *unstructured.Unstructured {
	desired := c.Source.DeepCopy()
	desired.SetName(c.Name)
	dropGeneratedKeys(desired)
	if desired.SetNamespace(""); c.Kind.Namespaced {
		desired.SetNamespace(p.Namespace)
	}
	// An empty "annotations:" would be sent as an order to delete everyone's, a restart's too.
	for _, path := range kube.TemplatePaths(c.Kind.GroupKind()) {
		metadata := kube.MapAt(desired.Object, append(path, "metadata")...)
		for key, value := range metadata {
			if value == nil {
				delete(metadata, key)
			}
		}
	}
	return desired
}

func (p *Planner) planCreation(c *Change) error {
	last, err := lastApplied(c.desired)
	if err != nil {
		return err
	}
	dropBlanks(c.Kind.GroupVersionKind, c.desired.Object, nil)
	p.Selector.Mark(c.desired)
	if c.upgrade = p.wantsServerSide(c, last); c.upgrade {
		if err := checkServerSide(c); err != nil {
			return err
		}
	}
	if p.KeepClusterIPs && c.Action == result.Replaced {
		keepClusterIP(c.desired, c.Live)
	}
	c.write, err = wholeObject("POST", c, last)
	return err
}

func (p *Planner) planUpdate(c *Change, shared bool, bySchema schemaPatcher) error {
	past := readLastApply(c.Live)
	if shared {
		keepOwnersLabels(c.desired, c.Live, past.original, p.StackLabels)
	}
	last, err := lastApplied(c.desired)
	if err != nil {
		return err
	}
	dropBlanks(c.Kind.GroupVersionKind, c.desired.Object, managed.By(c.Live.GetManagedFields(), isPerson))
	c.flipsHeadless = changesHeadless(c, past.original, past.partial && p.RevertEdits && !shared) && c.method() != annotation.MethodCreate
	if c.flipsHeadless && c.method() != annotation.MethodReplaceForce {
		return c.Source.Problem("spec.clusterIP: field is immutable, so a Service cannot start or stop being headless", immutableRemedy, "spec", "clusterIP")
	}
	if mark, marked := stack.MarkOf(c.Live); !shared {
		p.Selector.Mark(c.desired)
	} else if marked {
		annotate(c.desired, stack.MarkKey, mark)
	}
	p.keepReplicas(c, past)

	c.Action = result.Configured
	c.restored = !shared && wasRestored(c.Live)
	// Only server-side apply, and the method create, leave a marked object with no last-applied annotation.
	wasServerSide := past.serverSide || c.restored && c.Live.GetAnnotations()[stack.LastAppliedKey] == ""
	serverSide := p.wantsServerSide(c, last) || wasServerSide
	c.upgrade = serverSide && !past.onlyServerSide
	if serverSide && c.method() != annotation.MethodCreate {
		if err := checkServerSide(c); err != nil {
			return err
		}
	}
	switch c.method() {
	case annotation.MethodCreate:
		c.upgrade = false
		return p.planMarkOnly(c)
	case annotation.MethodReplace:
		keepRestart(c.desired, c.Live)
		c.upgrade = serverSide
		c.write, err = wholeObject("PUT", c, last)
		return err
	}
	if serverSide {
		last = ""
	}
	return p.planPatch(c, past, last, shared, bySchema)
}

func (p *Planner) planPatch(c *Change, past lastApply, last string, shared bool, bySchema schemaPatcher) error {
	original, modified := patchInputs(c, past.original)
	c.addLiveValues(original)
	modified = c.withAdditions(modified)
	patch, merged, err := threeWayPatch(c, original, modified, last, bySchema)
	if err != nil || c.needsSchema {
		return err
	}
	switch c.write = patch; {
	case c.flipsHeadless:
		return nil // it is replaced, even if the patch is empty
	case patch.Body == nil:
		c.Action = result.Unchanged
	case past.onlyServerSide:
		// Where nobody asked for --server-side, hand edits are put back as on the client side.
		if c.write, err = serverSideApply(c.desired, c.Live, p.ForceConflicts || !p.ServerSide); err != nil {
			return err
		}
	}
	revertEdits := p.RevertEdits && !shared
	if merged == nil || patch.Body == nil && !wasEdited(c.Live) && (!past.partial || !revertEdits) {
		return nil
	}
	c.merge = newMerge(c, past, last, modified, merged, revertEdits)
	c.merge.shared = shared
	if past.serverSide && patch.Body != nil && c.mayLoseAdditions() {
		c.merge.serverSide, c.merge.writesAdditions = true, true
	}
	if removed := slices.Concat(c.merge.reverted(), c.merge.where(isStaleDefault)); len(removed) > 0 || c.merge.mustPatch() {
		c.Action = result.Configured
		return c.writeWithout(removed)
	}
	return nil
}

// planMarkOnly leaves an existing object as it is, except that it has to be tracked, and gains any generated key that it lacks.
func (p *Planner) planMarkOnly(c *Change) (err error) {
	c.Reason = "its deploy method is create, so it is never updated"
	patch := map[string]any{}
	mark, marked := stack.MarkOf(c.desired)
	if liveMark, liveMarked := stack.MarkOf(c.Live); c.restored || mark != liveMark || marked != liveMarked ||
		mark == p.Selector.String() && !p.Selector.Matches(c.Live.GetLabels()) {
		patch["metadata"] = map[string]any{
			"labels": p.Selector.Labels(nil),
			// The old annotation would say that the selector's labels were never applied.
			"annotations": map[string]any{stack.MarkKey: mark, stack.LastAppliedKey: nil},
		}
	}
	if c.generates() && c.changesAdditions() {
		c.Reason = "its deploy method is create, so it only gains what it lacks of " + annotation.Generate.Keys()[0]
		for _, each := range c.additions {
			kube.SetAt(patch, each.value, each.path...)
		}
	}
	if len(patch) == 0 {
		c.Action = result.Unchanged
		return nil
	}
	c.write, err = conditionalPatch(c, mergePatch, patch)
	return err
}

// wholeObject is a POST, or a PUT over exactly the version that was read.
func wholeObject(verb string, c *Change, last string) (cluster.Write, error) {
	object := c.withAdditions(c.desired.DeepCopy())
	if !c.upgrade {
		annotate(object, stack.LastAppliedKey, last)
	}
	if verb == "PUT" {
		object.SetUID(c.Live.GetUID())
		object.SetResourceVersion(c.Live.GetResourceVersion())
		startTracking(c, object.Object)
		if slices.ContainsFunc(managed.Writers(c.Live), appliedByKdeploy) && c.mayLoseAdditions() {
			object.SetManagedFields(asUpdates(c.Live)) // so that the apply which follows removes nothing
		}
		// The controller would put it back, and every deploy would count as a change.
		if revision, counted := c.Live.GetAnnotations()[kube.RevisionKey]; counted {
			annotate(object, kube.RevisionKey, revision)
		}
	}
	body, err := json.Marshal(object.Object)
	return cluster.Write{Verb: verb, Name: c.Name, Body: body, Manager: stack.FieldManager}, err
}

func annotate(object *unstructured.Unstructured, key, value string) {
	kube.SetAt(object.Object, value, "metadata", "annotations", key)
}
