package verdict

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/workload"
)

const (
	timeoutRemedy    = "write one such as 90s, 15m or PT1H"
	conditionsRemedy = `write "true", or {"success_conditions": [{"path": "$.status.phase", "value": "Ready"}]}`
)

// CheckAnnotations lists the bad values among the annotations that steer an object's verdict.
func CheckAnnotations(object *manifest.Object) problem.List {
	annotations := object.GetAnnotations()
	var problems problem.List
	check := func(setting stack.Setting, remedy string, valid func(string) error) {
		for _, key := range setting.Keys() {
			if value, found := annotations[key]; found {
				if err := valid(value); err != nil {
					problems = append(problems, object.Problem(invalid(key, err), remedy, "metadata", "annotations", key))
				}
			}
		}
	}
	check(stack.TimeoutOverride, timeoutRemedy, checkTimeout)
	check(stack.InstanceTimeout, timeoutRemedy, checkTimeout)
	check(stack.InstanceRolloutConditions, conditionsRemedy, CheckConditions)
	check(stack.RequiredRollout, "write full or none; a Deployment also takes a percentage such as 50%, or with RollingUpdate maxUnavailable",
		func(value string) error { return CheckRequirement(object.Unstructured, value) })
	check(stack.SkipEndpointValidation, `write "true" or "false"`, func(value string) error {
		if value != "true" && value != "false" {
			return fmt.Errorf("%q is neither true nor false", value)
		}
		return nil
	})
	return append(problems, checkTask(object)...)
}

// checkTask refuses a predeployed Job that would let the deploy go on before it has run.
func checkTask(object *manifest.Object) (problems problem.List) {
	if workload.KindOf(object.Unstructured) != workload.Job || stack.Predeployed.Of(object) != "true" {
		return nil
	}
	const cause = "a predeployed Job must complete before the deploy goes on, but "
	if suspended, _, _ := unstructured.NestedBool(object.Object, "spec", "suspend"); suspended {
		problems = append(problems, object.Problem(cause+"this one is suspended", "remove spec.suspend or the predeployed annotation", "spec", "suspend"))
	}
	if stack.RequiredRollout.Of(object) == "none" {
		problems = append(problems, object.Problem(cause+"its required-rollout annotation is none", "remove one of the two annotations", "metadata", "annotations"))
	}
	return problems
}

// CheckDefinition says why the instances of a live CRD with these annotations cannot be judged.
// A bad instance-timeout is no reason: whoever deploys an instance may be unable to mend its CRD,
// and the default limit serves.
func CheckDefinition(annotations map[string]string) error {
	for _, key := range stack.InstanceRolloutConditions.Keys() {
		if value, found := annotations[key]; found {
			if err := CheckConditions(value); err != nil {
				return problem.Problem{Cause: invalid(key, err), Remedy: "on the CustomResourceDefinition, " + conditionsRemedy}
			}
			break
		}
	}
	return nil
}

func checkTimeout(value string) error {
	_, err := ParseTimeout(value)
	return err
}

func invalid(key string, err error) string {
	return fmt.Sprintf("annotation %s is invalid: %v", key, err)
}
