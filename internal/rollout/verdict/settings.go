package verdict

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/duration"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// The values of required-rollout, besides a percentage.
const (
	requireFull           = "full"
	requireNone           = "none"
	requireMaxUnavailable = "maxUnavailable"
)

// Limit is how long subject may take. explicit says that its own annotation set it.
func Limit(subject Subject) (limit time.Duration, explicit bool) {
	if limit, err := ParseTimeout(stack.TimeoutOverride.Of(subject.Object)); err == nil {
		return limit, true
	}
	text, _ := stack.InstanceTimeout.In(subject.Definition)
	if limit, err := ParseTimeout(text); err == nil {
		return limit, false
	}
	_, limit = ruleFor(workload.KindOf(subject.Object), subject.Definition)
	return limit, false
}

// ParseTimeout reads the value of timeout-override or instance-timeout.
func ParseTimeout(text string) (time.Duration, error) {
	limit, err := duration.Parse(text)
	if err != nil || limit <= 0 || limit > 24*time.Hour {
		return 0, fmt.Errorf("%q is not a duration above 0 and of at most 24h", text)
	}
	return limit, nil
}

// CheckRequirement says what is wrong with value as object's required-rollout.
func CheckRequirement(object *unstructured.Unstructured, value string) error {
	kind := workload.KindOf(object)
	_, isPercentage := percentage(value)
	strategy, _, _ := unstructured.NestedString(object.Object, "spec", "strategy", "type")
	switch {
	case value == requireFull || value == requireNone:
		return nil
	case value != requireMaxUnavailable && !isPercentage:
		return fmt.Errorf("%q is not a rollout requirement", value)
	case kind == workload.Job:
		return fmt.Errorf("%q means nothing for a Job", value)
	case kind == workload.Deployment && value == requireMaxUnavailable && strategy == "Recreate":
		return errors.New(`"maxUnavailable" means nothing with the Recreate strategy`)
	}
	return nil
}

func percentage(text string) (percent int32, ok bool) {
	digits, ok := strings.CutSuffix(text, "%")
	number, err := strconv.ParseUint(digits, 10, 8)
	if !ok || err != nil || number > 100 {
		return 0, false
	}
	return int32(number), true
}

func requirement(subject Subject) string { return stack.RequiredRollout.Of(subject.Object) }

func notRequired() Verdict { return ready("not awaited: required-rollout is none") }
