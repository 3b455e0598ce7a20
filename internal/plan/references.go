package plan

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/prune"
	"github.com/kdeploy/kdeploy/internal/result"
)

// addReferences tells the scope what the stack will use after the deploy: what the templates require,
// and what those live objects do whose pods the deploy leaves as they are.
func (p *Plan) addReferences(scope *prune.Scope) {
	for _, task := range p.DestroyTasks {
		scope.AddReferences(task.Ref(), task.Unstructured)
	}
	scope.KeepsOldPods = sets.New[types.UID]()
	for _, s := range p.Steps {
		scope.AddReferences(s.Ref(), s.Source.Unstructured)
		if s.Preview != nil {
			scope.AddReferences(s.Ref(), s.Preview) // with what others have added
		}
		if s.Live == nil {
			continue
		}
		keepsOldPods := leavesOldPods(s.Source.Unstructured)
		if keepsOldPods {
			scope.KeepsOldPods.Insert(s.Live.GetUID())
		}
		if keepsOldPods || s.Action == result.Unchanged || annotation.DeployMethodOverride.Of(s.Source) == annotation.MethodCreate {
			scope.AddReferences(s.Ref(), s.Live)
		}
	}
}

// leavesOldPods reports whether a workload can pass its rollout while pods of an earlier revision remain.
func leavesOldPods(object *unstructured.Unstructured) bool {
	if kind := kube.KindOf(object); kind != kube.Deployment && kind != kube.StatefulSet && kind != kube.DaemonSet {
		return kind == kube.ReplicaSet // which never replaces its pods
	}
	paused, _, _ := unstructured.NestedBool(object.Object, "spec", "paused")
	strategy, _, _ := unstructured.NestedString(object.Object, "spec", "updateStrategy", "type")
	partition, _, _ := unstructured.NestedInt64(object.Object, "spec", "updateStrategy", "rollingUpdate", "partition")
	required := annotation.RequiredRollout.Of(object)
	return paused || partition > 0 || required != "full" && (required != "" || strategy == "OnDelete")
}
