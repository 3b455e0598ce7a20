package verdict

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// PendingPrune is an object that is about to be deleted.
type PendingPrune struct {
	Kind schema.GroupKind
	Name string
	UID  types.UID
}

// prunedWith finds the pending prune that will delete a pod or workload, directly or through its owner.
func prunedWith(object metav1.Object, pending []PendingPrune) (PendingPrune, bool) {
	owner := metav1.GetControllerOfNoCopy(object)
	for _, prune := range pending {
		if prune.UID == object.GetUID() || (owner != nil && (prune.UID == owner.UID || prune.created(owner, object.GetLabels()))) {
			return prune, true
		}
	}
	return PendingPrune{}, false
}

// created reports whether p is the Deployment or CronJob that created owner, a pod's ReplicaSet or Job. It
// goes by the generated name, which saves a request.
func (p PendingPrune) created(owner *metav1.OwnerReference, podLabels map[string]string) bool {
	suffix, named := strings.CutPrefix(owner.Name, p.Name+"-")
	switch p.Kind {
	case kube.Deployment:
		return named && owner.Kind == kube.ReplicaSet.Kind && suffix == podLabels[appsv1.DefaultDeploymentUniqueLabelKey]
	case kube.CronJob:
		return named && owner.Kind == kube.Job.Kind && strings.Trim(suffix, "0123456789") == ""
	}
	return false
}
