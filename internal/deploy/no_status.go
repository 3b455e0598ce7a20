package deploy

import (
	"maps"
	"slices"
	"strings"

	"github.com/kdeploy/kdeploy/internal/annotation"
)

// warnOfNoStatus warns once for each kind, and only of what was written, as many kinds never have a status.
func (e *execution) warnOfNoStatus(steps []*Outcome) {
	names := map[string][]string{}
	for _, s := range steps {
		if status, _ := s.Live.Object["status"].(map[string]any); s.applied && s.Kind.Custom() && len(status) == 0 && !annotation.HasConditions(s.CRDAnnotations) {
			names[s.Kind.Kind] = append(names[s.Kind.Kind], s.Ref().String())
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(names)) {
		e.Progress.Warn(strings.Join(names[kind], ", ") + " could not be verified: no status has been reported; " +
			"if one is to come, annotate the CRD with kdeploy/instance-rollout-conditions to wait for it")
	}
}
