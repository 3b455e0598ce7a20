package apply

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// keepClusterIP asks for a replaced Service's old address, unless its template says otherwise.
func keepClusterIP(desired, live *unstructured.Unstructured) {
	ip := kube.StringAt(live.Object, "spec", "clusterIP")
	if kube.KindOf(live) == kube.Service && ip != "" && ip != corev1.ClusterIPNone &&
		kube.StringAt(desired.Object, "spec", "clusterIP") == "" && kube.StringAt(desired.Object, "spec", "type") != string(corev1.ServiceTypeExternalName) {
		kube.SetAt(desired.Object, ip, "spec", "clusterIP")
	}
}
