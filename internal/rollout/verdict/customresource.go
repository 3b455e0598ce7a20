package verdict

import (
	"strings"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
)

// customResource judges an object by the rollout conditions in its annotation, or its CRD's.
func customResource(subject Subject, _ View) Verdict {
	text, _ := annotation.InstanceRolloutConditions.For(subject.Object, subject.CRDAnnotations)
	wanted, err := annotation.ParseConditions(text)
	if err != nil {
		return failed("its rollout conditions are invalid: %v", err)
	}
	status := kube.MapAt(subject.Object.Object, "status")
	return byConditions(subject, wanted).asOf(generationIn(status, wanted.Mention), subject)
}

func byConditions(subject Subject, wanted annotation.Conditions) Verdict {
	object := subject.Object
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
		switch {
		case each.Holds(object):
		case object.Object["status"] == nil:
			return late.await(subject, "")
		default:
			return waiting("%s is not yet %s", each.Path, each.Value)
		}
	}
	return ready("its rollout conditions are met")
}
