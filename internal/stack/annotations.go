package stack

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Setting is the name of an annotation by which users steer kdeploy, without its prefix.
type Setting string

// The settings.
const (
	Lifecycle                 Setting = "lifecycle"
	DeployMethodOverride      Setting = "deploy-method-override"
	Predeployed               Setting = "predeployed"
	TimeoutOverride           Setting = "timeout-override"
	RequiredRollout           Setting = "required-rollout"
	SkipEndpointValidation    Setting = "skip-endpoint-validation"
	InstanceTimeout           Setting = "instance-timeout"
	InstanceRolloutConditions Setting = "instance-rollout-conditions"
	Restart                   Setting = "restart"
)

// The values of Lifecycle.
const (
	LifecycleOwned  = "owned"
	LifecycleShared = "shared"
)

// The values of DeployMethodOverride.
const (
	MethodCreate       = "create"
	MethodReplace      = "replace"
	MethodReplaceForce = "replace-force"
)

// Keys are the annotation keys that spell the setting; the first that is present counts.
func (s Setting) Keys() []string {
	keys := []string{"kdeploy/" + string(s), "krane.shopify.io/" + string(s)}
	if s == Restart {
		keys = append(keys, "shipit.shopify.io/restart")
	}
	return keys
}

// In looks the setting up in annotations.
func (s Setting) In(annotations map[string]string) (value string, found bool) {
	for _, key := range s.Keys() {
		if value, found = annotations[key]; found {
			return value, true
		}
	}
	return "", false
}

// Of is the setting's value on object, or "".
func (s Setting) Of(object metav1.Object) string {
	value, _ := s.In(object.GetAnnotations())
	return value
}

// IsShared reports whether object must never be deleted.
func IsShared(object metav1.Object) bool { return Lifecycle.Of(object) == LifecycleShared }
