package apply

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// merge is an update as kubectl would make it, and the extra fields that it would leave in the object.
// It does not change once the update is planned.
type merge struct {
	plain        cluster.Write // has no body if kubectl would write nothing
	plainUpgrade bool
	merged       *unstructured.Unstructured
	original     map[string]any
	last         string
	extras       []extra

	defaults        []extra // those that the server may have derived from something that has changed
	ipFamilyPolicy  string
	serverSide      bool // plain is a server-side apply
	contested       bool // and there are other field managers, with whom it may conflict
	writesAdditions bool // plain lacks them, or the server-side apply that follows it could remove them
	shared          bool
	revertEdits     bool
	// policyInDoubt says that the Service's present ipFamilyPolicy may be a webhook's choice.
	policyInDoubt bool
}

func newMerge(c *Change, past lastApply, last string, modified, merged *unstructured.Unstructured, revertEdits bool) *merge {
	m := &merge{
		plain: c.write, plainUpgrade: c.upgrade, merged: merged, last: last, serverSide: past.onlyServerSide,
		extras: findExtras(c.Live, past.original, modified.Object), original: past.original, revertEdits: revertEdits,
	}
	m.contested = m.serverSide && slices.ContainsFunc(c.Live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != stack.FieldManager && entry.Subresource != "status"
	})
	// A CRD's defaults are constants, so nothing in a custom kind is derived.
	if !c.Kind.Custom() {
		if past.partial {
			m.markStaleDefaults(modified.Object)
		}
		reverts := len(m.reverted()) > 0
		m.defaults = m.where(func(e extra) bool {
			disturbed := m.plain.Body != nil && e.besideChange || reverts && e.besideEdit
			return e.stale || disturbed && e.author <= byEarlierApply && mayBeDerived(c, e)
		})
	}
	m.planIPFamilyPolicy(c, past.partial && revertEdits)
	return m
}

func (m *merge) where(pick func(extra) bool) []extra { return filter(m.extras, pick) }

func filter(extras []extra, pick func(extra) bool) []extra {
	return slices.DeleteFunc(slices.Clone(extras), func(e extra) bool { return !pick(e) })
}

func except(extras []extra, others ...extra) []extra {
	return filter(extras, func(e extra) bool {
		return !slices.ContainsFunc(others, func(other extra) bool { return other.path.String() == e.path.String() })
	})
}

// isIn reports whether an object has the field with the value that it has now.
func (e extra) isIn(object *unstructured.Unstructured) bool {
	return reflect.DeepEqual(e.path.In(object.Object), e.value)
}

func (m *merge) edits() []extra { return m.where(func(e extra) bool { return e.author == byPerson }) }

func (m *merge) reverted() []extra {
	if !m.revertEdits {
		return nil
	}
	return m.edits()
}

// alternatives are the fields that someone may have put in the place of the template's, such as a value for a valueFrom.
func (m *merge) alternatives() []extra {
	return except(m.where(func(e extra) bool { return e.author >= byPerson && e.besideWrite || e.aroundEdit && m.revertEdits }), m.reverted()...)
}

func (m *merge) needsDryRun() bool {
	return m != nil && (len(m.defaults) > 0 || m.policyInDoubt || len(m.alternatives()) > 0 || len(m.edits()) > 0 || m.contested && (m.revertEdits || m.writesAdditions))
}

// mustPatch reports whether the update has to set a field that plain does not.
func (m *merge) mustPatch() bool { return m.ipFamilyPolicy != "" || m.writesAdditions }

// onlyReverts reports whether the update does nothing but remove edits, which is no reason to recreate an object.
func (m *merge) onlyReverts() bool { return m != nil && m.plain.Body == nil }

// writeWithout makes the update a patch that also removes some extra fields. Server-side apply cannot remove
// a field that it does not own, so it follows the patch.
func (c *Change) writeWithout(removed []extra) (err error) {
	c.upgrade = c.merge.plainUpgrade || c.merge.serverSide
	c.write, err = c.patchWithout(removed)
	return err
}

func (c *Change) patchWithout(removed []extra) (cluster.Write, error) {
	m := c.merge
	target := withoutServerFields(m.merged).DeepCopy()
	if m.serverSide && c.Kind.Custom() {
		// kubectl replaces a custom kind's lists whole, where server-side apply keeps others' items.
		for _, e := range m.extras {
			e.path.Set(target.Object, runtime.DeepCopyJSONValue(e.value))
		}
	}
	if m.ipFamilyPolicy != "" {
		removed = filter(removed, func(e extra) bool { return e.path.String() != "spec.ipFamilyPolicy" })
		kube.SetAt(target.Object, m.ipFamilyPolicy, "spec", "ipFamilyPolicy")
	}
	if m.serverSide {
		// The apply that follows must remove nothing: the patch has done that, and defaults may have taken the place.
		target.SetManagedFields(asUpdates(c.Live))
	}
	remove(removed, target)
	for _, e := range m.extras {
		// Left empty, the map would be filled with defaults that a first deploy does not get.
		if m.revertEdits && e.aroundEdit && isBlank(e.path.In(target.Object)) {
			e.path.Set(target.Object, nil)
		}
	}
	return c.patchTo(target, nil, m.last)
}

func remove(fields []extra, target *unstructured.Unstructured) {
	for _, e := range fields {
		e.path.Set(target.Object, nil)
	}
}

// patchTo turns the live object into target less some fields, with last as its last-applied annotation. It edits target.
func (c *Change) patchTo(target *unstructured.Unstructured, removed []extra, last string) (cluster.Write, error) {
	remove(removed, target)
	current := withoutServerFields(c.Live)
	target.SetGeneration(current.GetGeneration())
	annotate(current, stack.LastAppliedKey, "")
	annotate(target, stack.LastAppliedKey, "")
	body, err := exactPatch(current, target)
	var patch map[string]any
	if err != nil || utiljson.Unmarshal(body, &patch) != nil {
		// The library's error quotes the objects.
		return cluster.Write{}, c.Source.Problem("no patch can be built from it", compareWithSchema(c))
	}
	setLastApplied(c, patch, last)
	return conditionalPatch(c, mergePatch, patch)
}
