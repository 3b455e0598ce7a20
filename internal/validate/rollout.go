package validate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
)

const timeoutRemedy = "write one such as 90s, 15m or PT1H"

// rolloutAnnotations checks the annotations that control how kdeploy waits for an object.
func rolloutAnnotations(object *manifest.Object) problem.List {
	annotations := object.GetAnnotations()
	var problems problem.List
	check := func(name annotation.Name, remedy string, valid func(string) error) {
		for _, key := range name.Keys() {
			if value, found := annotations[key]; found {
				if err := valid(value); err != nil {
					problems = append(problems, object.Problem(annotation.Invalid(key, err), remedy, "metadata", "annotations", key))
				}
			}
		}
	}
	check(annotation.TimeoutOverride, timeoutRemedy, checkTimeout)
	check(annotation.InstanceTimeout, timeoutRemedy, checkTimeout)
	check(annotation.InstanceRolloutConditions, annotation.ConditionsRemedy, annotation.CheckConditions)
	check(annotation.RequiredRollout, "write full or none; a Deployment also takes a percentage such as 50%, or with RollingUpdate maxUnavailable",
		func(value string) error { return annotation.CheckRequirement(object.Unstructured, value) })
	check(annotation.SkipEndpointValidation, `write "true" or "false"`, func(value string) error {
		if value != "true" && value != "false" {
			return fmt.Errorf("%q is neither true nor false", value)
		}
		return nil
	})
	return append(problems, checkPredeployedJob(object)...)
}

// checkPredeployedJob refuses a predeployed Job that would let the deploy go on before it has run.
func checkPredeployedJob(object *manifest.Object) (problems problem.List) {
	if kube.KindOf(object.Unstructured) != kube.Job || annotation.Predeployed.Of(object) != "true" {
		return nil
	}
	const cause = "a predeployed Job must complete before the deploy goes on, but "
	if suspended, _, _ := unstructured.NestedBool(object.Object, "spec", "suspend"); suspended {
		problems = append(problems, object.Problem(cause+"this one is suspended", "remove spec.suspend or the predeployed annotation", "spec", "suspend"))
	}
	if annotation.RequiredRollout.Of(object) == "none" {
		problems = append(problems, object.Problem(cause+"its required-rollout annotation is none", "remove one of the two annotations", "metadata", "annotations"))
	}
	return problems
}

func checkTimeout(value string) error {
	_, err := annotation.ParseTimeout(value)
	return err
}
