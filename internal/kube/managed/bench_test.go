package managed

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const deploymentFields = `{"f:metadata":{"f:annotations":{".":{},"f:kdeploy/stack":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}},
"f:labels":{".":{},"f:app":{},"f:branch":{}}},"f:spec":{"f:progressDeadlineSeconds":{},"f:replicas":{},"f:revisionHistoryLimit":{},"f:selector":{},
"f:strategy":{"f:rollingUpdate":{".":{},"f:maxSurge":{},"f:maxUnavailable":{}},"f:type":{}},"f:template":{"f:metadata":{"f:labels":{".":{},"f:app":{},"f:branch":{}}},
"f:spec":{"f:containers":{"k:{\"name\":\"web\"}":{".":{},"f:env":{".":{},"k:{\"name\":\"A\"}":{".":{},"f:name":{},"f:value":{}},"k:{\"name\":\"B\"}":{".":{},"f:name":{},"f:value":{}}},
"f:image":{},"f:imagePullPolicy":{},"f:name":{},"f:ports":{".":{},"k:{\"containerPort\":80,\"protocol\":\"TCP\"}":{".":{},"f:containerPort":{},"f:protocol":{}}},
"f:resources":{},"f:terminationMessagePath":{},"f:terminationMessagePolicy":{}}},"f:dnsPolicy":{},"f:restartPolicy":{},"f:schedulerName":{},"f:securityContext":{}}}}}`

// BenchmarkLookUp measures what a prune does for every object that it lists.
func BenchmarkLookUp(b *testing.B) {
	entries := []metav1.ManagedFieldsEntry{entry("us", "", deploymentFields)}
	b.ReportAllocs()
	for b.Loop() {
		if By(entries, ours).At("metadata", "annotations", "kdeploy/stack") == nil {
			b.Fatal("the annotation was not found")
		}
	}
}
