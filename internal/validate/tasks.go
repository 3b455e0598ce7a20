package validate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
)

var phases = []annotation.Phase{annotation.Before, annotation.During, annotation.After, annotation.Destroy}

// task checks the annotations that say when a Pod or Job runs.
func (c check) task() {
	annotations := c.object.GetAnnotations()
	refuse := func(name annotation.Name, cause, remedy string) {
		c.refuse(fmt.Sprintf("annotation %s %s", name.Keys()[0], cause), remedy, "metadata", "annotations", name.Keys()[0])
	}
	for _, name := range []annotation.Name{annotation.Task, annotation.Once, annotation.Order} {
		switch _, set := name.In(annotations); {
		case !set:
		case !kube.IsPodOrJob(c.kind):
			refuse(name, "is only for a Pod or a Job", "remove it; kdeploy/predeployed makes another kind ready before the tasks")
			return
		case name == annotation.Order && !annotation.IsTask(c.object.Unstructured):
			refuse(name, "orders tasks, and this Job is none", "add kdeploy/task: before or after")
		}
	}
	phase, hasPhase := annotation.Task.In(annotations)
	predeployed := annotation.Predeployed.Of(c.object)
	switch {
	case !hasPhase:
	case !slices.Contains(phases, annotation.Phase(phase)):
		refuse(annotation.Task, "is "+quoted(phase), `use "before", "during", "after" or "destroy"`)
	case predeployed != "" && (predeployed == "true") != (annotation.Phase(phase) == annotation.Before):
		refuse(annotation.Task, "contradicts the predeployed annotation", "keep one")
	}
	if once, set := annotation.Once.In(annotations); set && once != "true" && once != "false" {
		refuse(annotation.Once, "is "+quoted(once), `use "true" or "false"`)
	}
	if order, set := annotation.Order.In(annotations); set {
		if _, err := strconv.Atoi(strings.TrimSpace(order)); err != nil {
			refuse(annotation.Order, "is "+quoted(order), `use a whole number in quotes, such as "10" or "-5"`)
		}
	}
}
