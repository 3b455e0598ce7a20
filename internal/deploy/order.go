package deploy

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// wave is a group of objects that are applied side by side, once the waves before are ready.
type wave int

const (
	groundRules     wave = iota // what defines, limits or counts the objects that follow
	configuration               // what pods refer to
	bindings                    // what refers to roles and accounts
	customResources             // which may provide what tasks need
	earlyWorkloads              // what the user wants ready before the tasks
	tasks
	theRest
	waveCount
)

var earlyKinds = map[string]wave{
	"CustomResourceDefinition": groundRules, "Namespace": groundRules, "StorageClass": groundRules, "PriorityClass": groundRules,
	"ResourceQuota": groundRules, "LimitRange": groundRules, "NetworkPolicy": groundRules,
	"ConfigMap": configuration, "Secret": configuration, "PersistentVolumeClaim": configuration,
	"ServiceAccount": configuration, "Role": configuration, "ClusterRole": configuration,
	"RoleBinding": bindings, "ClusterRoleBinding": bindings,
}

func intoWaves(steps []*step) (waves [waveCount][]*step) {
	for _, s := range steps {
		w := waveOf(s)
		waves[w] = append(waves[w], s)
	}
	// A task reaches a predeployed database through its Service, so that comes early too.
	waves[theRest] = slices.DeleteFunc(waves[theRest], func(s *step) bool {
		early := frontsAny(s, waves[earlyWorkloads])
		if early {
			waves[earlyWorkloads] = append(waves[earlyWorkloads], s)
		}
		return early
	})
	return waves
}

func waveOf(s *step) wave {
	predeployed := stack.Predeployed.Of(s.Source)
	early, isEarly := earlyKinds[s.Kind.Kind]
	switch {
	case s.Kind.GroupKind() == workload.Definition:
		return groundRules // on a definition, the annotation speaks of its objects
	case predeployed == "false":
		return theRest
	case s.Task():
		return tasks
	case s.Kind.Custom():
		if ofKind, set := stack.Predeployed.In(s.definition); set && ofKind != "true" && predeployed != "true" {
			return theRest
		}
		return customResources
	case s.Kind.GroupKind() == workload.Secret && s.Source.Object["type"] == "kubernetes.io/service-account-token":
		return bindings // the cluster deletes a token whose account it cannot find
	case isEarly:
		return early
	case predeployed == "true":
		return earlyWorkloads
	}
	return theRest
}

func frontsAny(service *step, workloads []*step) bool {
	if service.Kind.GroupKind() != workload.Service || stack.Predeployed.Of(service.Source) == "false" {
		return false
	}
	selector, _, _ := unstructured.NestedStringMap(service.Source.Object, "spec", "selector")
	return len(selector) > 0 && slices.ContainsFunc(workloads, func(s *step) bool {
		labels, makesPods := workload.PodLabels(s.Source.Unstructured)
		return makesPods && stack.Selector(selector).Matches(labels)
	})
}

// judgedInItsWave reports whether later waves wait for the object. A custom resource that has not
// said what ready means may well be waiting for the workloads itself.
func (s *step) judgedInItsWave() bool {
	return !s.Kind.Custom() || verdict.HasConditions(s.definition) || stack.Predeployed.Of(s.Source) == "true"
}
