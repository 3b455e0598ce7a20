package verdict

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/annotation"
)

func customResource(subject Subject, _ View) Verdict {
	object := subject.Object
	text, _ := annotation.InstanceRolloutConditions.In(subject.CRDAnnotations)
	wanted, err := annotation.ParseConditions(text)
	if err != nil {
		return failed("its CRD's rollout conditions are invalid: %v", err)
	}
	if !isStatusCurrent(object) {
		verdict := generationNotObserved(object.GetGeneration())
		verdict.Notes = []string{"rollout conditions count only once status.observedGeneration equals metadata.generation"}
		return verdict
	}
	var failures []string
	for _, each := range wanted.Failure {
		if each.Holds(object) {
			failures = append(failures, oneLine(each.FailureMessage(object)))
		}
	}
	if len(failures) > 0 {
		return failed("%s", strings.Join(failures, "; "))
	}
	for _, each := range wanted.Success {
		if !each.Holds(object) {
			return waiting("%s is not yet %s", each.Path, each.Value)
		}
	}
	return ready("its rollout conditions are met")
}

// isStatusCurrent reports whether the status describes the current generation. Without a
// status.observedGeneration, every condition must have observed it.
func isStatusCurrent(object *unstructured.Unstructured) bool {
	if observed, reported := observedGeneration(object); reported {
		return observed >= object.GetGeneration()
	}
	all := conditionsOf(object)
	return len(all) > 0 && !slices.ContainsFunc(all, func(c condition) bool { return c.ObservedGeneration < object.GetGeneration() })
}
