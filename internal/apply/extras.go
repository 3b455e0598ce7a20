package apply

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/kube/managed"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// extra is a field of the live object that neither the template nor the one before it has. A three-way patch keeps all of these.
type extra struct {
	path   managed.Path
	value  any
	author author
	// besideChange says that a field next to it differs between the two templates, so it may be derived from the old value.
	besideChange bool
	// besideWrite says that a field next to it has to be written, so it may be an alternative to that one.
	besideWrite bool
	// aroundEdit marks a map that has only defaults and a person's edit in it, and may be invalid without that.
	aroundEdit bool
	// besideEdit says that a person has set something in the map that holds it, at any depth.
	besideEdit bool
	// stale marks a default that the server would not derive from the fields that are now next to it.
	stale bool
}

// author is whom managedFields credits with a field.
type author int

const (
	// The server credits nobody with what it assigns, with what admission adds, or with the defaults of a server-side apply.
	byNobody author = iota
	// The defaults of any other write are credited to its sender.
	byEarlierApply
	byPerson
	byController
)

func authorOf(entry metav1.ManagedFieldsEntry) author {
	switch {
	case wroteClientSide(entry) || appliedByKdeploy(entry):
		return byEarlierApply
	case entry.Manager == "before-first-apply" || isRestorer(entry):
		return byNobody // these are credited with the whole object, whoever wrote it
	case isPerson(entry):
		return byPerson
	}
	return byController
}

// isPerson picks the entries of kubectl's commands, other than the apply that takes turns with kdeploy.
func isPerson(entry metav1.ManagedFieldsEntry) bool {
	return entry.Subresource == "" && isKubectl(entry.Manager) && entry.Manager != stack.KubectlClientSideManager
}

func wasEdited(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(managed.Writers(live), isPerson)
}

func isKubectl(manager string) bool { return strings.HasPrefix(manager, stack.KubectlManager) }

// operationalFields say how a workload is being run, not what it is. Removing one would resize it, restart its pods,
// or take away what guards it from deletion.
var operationalFields = []string{
	"spec.replicas", "spec.template.metadata.annotations[" + kube.RestartedAtKey + "]",
	"metadata.annotations[" + kube.RevisionKey + "]", "metadata.annotations[deprecated.daemonset.template.generation]",
	"metadata.annotations[" + stack.LastAppliedKey + "]", "metadata.annotations." + stack.MarkKey,
	"metadata.annotations." + annotation.Lifecycle.Keys()[0], "metadata.annotations[helm.sh/resource-policy]", "metadata.finalizers",
}

// place is one field, as the live object, the two templates and the field managers have it.
type place struct {
	extra
	template, original any
	all                *managed.Fields
	credited           [byController + 1]*managed.Fields
}

func findExtras(live *unstructured.Unstructured, original, template map[string]any) []extra {
	entries := live.GetManagedFields()
	root := place{extra: extra{value: withoutServerFields(live).Object}, template: template, original: original, all: managed.By(entries, anyManager)}
	for who := byEarlierApply; who <= byController; who++ {
		root.credited[who] = managed.By(entries, func(entry metav1.ManagedFieldsEntry) bool { return authorOf(entry) == who })
	}
	return root.extras()
}

func (p place) extras() (found []extra) {
	if p.template != nil {
		p.besideChange, p.besideWrite, p.besideEdit = changesAField(p.original, p.template), p.lacksAField(), p.credited[byPerson] != nil
	}
	for _, step := range p.steps() {
		switch below := p.below(step); {
		case below.template != nil && kube.Equal(below.value, below.template): // spares a search through long lists
		case below.template != nil:
			found = append(found, below.extras()...)
		case below.original != nil || slices.Contains(operationalFields, below.path.String()):
		case step.FieldName != nil && below.hasSeparateParts(*step.FieldName):
			found = append(found, below.extras()...)
		case below.author < byPerson && below.othersOwnAPart():
			found = append(found, below.extras()...)
			if below.aroundEdit = below.credited[byController] == nil; below.aroundEdit {
				found = append(found, below.extra)
			}
		default:
			found = append(found, below.extra)
		}
	}
	return found
}

// steps lead to the live value's fields, or to those of its items that managedFields tells apart.
func (p place) steps() (steps []managed.Step) {
	switch value := p.value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			steps = append(steps, managed.Field(name))
		}
	case []any:
		for _, item := range value {
			// A step cannot lead to the second of two items with the same key.
			if step, found := p.all.StepTo(item); found && step.Count(value) == 1 {
				steps = append(steps, step)
			}
		}
	}
	return steps
}

func (p place) below(step managed.Step) place {
	next := place{extra: p.extra, template: step.In(p.template), original: step.In(p.original), all: p.all.Below(step)}
	next.path, next.value = p.path.With(step), step.In(p.value)
	// Whoever changes a part of a map that is recorded whole, such as a nodeSelector, is credited with all of it.
	if p.all != nil && !p.all.IsWhole() || p.author == byEarlierApply {
		next.author = byNobody
	}
	for who, fields := range p.credited {
		if next.credited[who] = fields.Below(step); fields.Has(step) {
			next.author = author(who)
		}
	}
	return next
}

func (p place) othersOwnAPart() bool {
	return p.credited[byPerson] != nil || p.credited[byController] != nil
}

// hasSeparateParts reports whether a map or list is only a holder, whose entries each have their own author.
func (p place) hasSeparateParts(name string) bool {
	switch p.value.(type) {
	case []any:
		return p.othersOwnAPart() && !p.all.IsWhole()
	case map[string]any:
		return slices.Contains(holderMaps, name) || p.credited[byController] != nil && !p.all.IsWhole()
	}
	return false
}

// lacksAField reports whether the live map or list lacks something that the template has in it.
func (p place) lacksAField() bool {
	if wanted, isList := p.template.([]any); isList {
		kept := slices.DeleteFunc(p.steps(), func(step managed.Step) bool { return step.In(wanted) == nil })
		return len(kept) < len(wanted)
	}
	wanted, _ := p.template.(map[string]any)
	live, _ := p.value.(map[string]any)
	for name, value := range wanted {
		if kind := typeOf(value); live[name] == nil || kind != "object" && kind != "array" && value != live[name] {
			return true
		}
	}
	return false
}

// changesAField reports whether two maps differ, other than inside a map that both have.
func changesAField(before, after any) bool {
	old, _ := before.(map[string]any)
	current, _ := after.(map[string]any)
	for _, fields := range []map[string]any{old, current} {
		for name := range fields {
			was, is := old[name], current[name]
			bothMaps := typeOf(was) == "object" && typeOf(is) == "object"
			if !bothMaps && (!isBlank(was) || !isBlank(is)) && !reflect.DeepEqual(was, is) {
				return true
			}
		}
	}
	return false
}
