package apply

import (
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// checkOwner refuses a live object that is someone else's. A guest is a stack that applies
// another's object because both call it shared.
func (a *Applier) checkOwner(c *Change) (guest bool, err error) {
	switch {
	case a.Selector.Owns(c.Live):
		return false, nil
	case stack.IsShared(c.Live) && stack.IsShared(c.Source):
		return true, nil
	case a.Adopt:
		return false, nil
	}
	cause := fmt.Sprintf("it exists and is not this stack's: selector %s does not match its live labels %s", a.Selector, describeLabels(c.Live.GetLabels()))
	if mark, marked := stack.MarkOf(c.Live); marked {
		cause = "it belongs to " + stack.Name(mark)
	}
	remedy := "give it a name of its own, such as one with the branch in it, or take it over with --adopt"
	if stack.IsShared(c.Live) {
		remedy = "it is shared; to apply it from this stack too, annotate the template kdeploy/lifecycle: shared"
	}
	return false, c.Source.Problem(cause, remedy, "metadata", "name")
}

func describeLabels(set map[string]string) string {
	if len(set) == 0 {
		return "(none)"
	}
	return labels.Set(set).String()
}

// keepOwnersLabels makes a guest's object carry the owner's stack labels instead of its own.
// Which labels the owner added with --labels is not recorded, so a guest removes none.
func keepOwnersLabels(desired, live *unstructured.Unstructured, original map[string]any, guestLabels map[string]string) {
	mark, _ := stack.MarkOf(live)
	stackKeys, _ := stack.ParseLabels(mark)
	if stackKeys == nil {
		stackKeys = map[string]string{}
	}
	maps.Copy(stackKeys, guestLabels)
	for _, template := range append(workload.TemplatePaths(workload.KindOf(desired)), nil) {
		path := workload.LabelsPath(template)
		wanted := map[string]any{}
		maps.Copy(wanted, mapAt(original, path...))
		maps.Copy(wanted, mapAt(desired.Object, path...))
		for key := range stackKeys {
			if value, present := mapAt(live.Object, path...)[key]; !present {
				delete(wanted, key)
			} else if _, applied := wanted[key]; applied {
				wanted[key] = value
			}
		}
		if len(wanted) > 0 {
			setAt(desired.Object, wanted, path...)
			continue
		}
		unstructured.RemoveNestedField(desired.Object, path...)
		if metadata := path[:len(path)-1]; mapAt(original, metadata...) == nil && len(mapAt(desired.Object, metadata...)) == 0 {
			unstructured.RemoveNestedField(desired.Object, metadata...)
		}
	}
}
