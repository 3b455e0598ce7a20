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

// leavesWith finds the leaver whose deletion takes a pod or a workload with it.
func leavesWith(object metav1.Object, leaving []PendingPrune) (PendingPrune, bool) {
	owner := metav1.GetControllerOfNoCopy(object)
	for _, leaver := range leaving {
		if leaver.UID == object.GetUID() || (owner != nil && (leaver.UID == owner.UID || leaver.made(owner, object.GetLabels()))) {
			return leaver, true
		}
	}
	return PendingPrune{}, false
}

// made knows a pod's ReplicaSet or Job by the name that its controller gave it, which saves reading it.
func (l PendingPrune) made(owner *metav1.OwnerReference, podLabels map[string]string) bool {
	suffix, named := strings.CutPrefix(owner.Name, l.Name+"-")
	switch l.Kind {
	case kube.Deployment:
		return named && owner.Kind == kube.ReplicaSet.Kind && suffix == podLabels[appsv1.DefaultDeploymentUniqueLabelKey]
	case kube.CronJob:
		return named && owner.Kind == kube.Job.Kind && strings.Trim(suffix, "0123456789") == ""
	}
	return false
}
