package deploy

import (
	"maps"
	"slices"
	"strings"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
)

// warnOfNoStatus warns once for each kind, and only of what was written, as many kinds never have a status.
// A predeployed object has had its warning already, before the tasks.
func (e *execution) warnOfNoStatus(steps []*Outcome) {
	names := map[string][]string{}
	for _, s := range steps {
		_, hasConditions := annotation.InstanceRolloutConditions.For(s.Source, s.CRDAnnotations)
		annotated := hasConditions || annotation.Predeployed.Of(s.Source) == "true" || annotation.RequiredRollout.Of(s.Source) == "none"
		if s.applied && s.Kind.Custom() && len(kube.MapAt(s.Live.Object, "status")) == 0 && !annotated {
			names[s.Kind.Kind] = append(names[s.Kind.Kind], s.Ref().String())
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(names)) {
		e.Progress.Warn(strings.Join(names[kind], ", ") + " could not be verified: no status has been reported; " +
			"if one is to come, annotate the object with kdeploy/instance-rollout-conditions to wait for it")
	}
}
