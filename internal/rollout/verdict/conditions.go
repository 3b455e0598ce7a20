package verdict

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// condition is an entry of status.conditions, of any kind.
type condition struct {
	Type, Status, Reason, Message string
	ObservedGeneration            int64
}

func (c condition) isTrue() bool             { return c.Status == "True" }
func (c condition) isFalse() bool            { return c.Status == "False" }
func (c condition) reasonAndMessage() string { return reasonAndMessage(c.Reason, c.Message) }

type conditions []condition

func conditionsOf(object *unstructured.Unstructured) (all conditions) {
	entries, _ := kube.MapAt(object.Object, "status")["conditions"].([]any)
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		text := func(key string) string { return kube.StringAt(fields, key) }
		generation, _ := fields["observedGeneration"].(int64)
		all = append(all, condition{text("type"), text("status"), text("reason"), text("message"), generation})
	}
	return all
}

func (all conditions) find(kind string) condition {
	for _, each := range all {
		if each.Type == kind {
			return each
		}
	}
	return condition{}
}

func observedGeneration(object *unstructured.Unstructured) (generation int64, reported bool) {
	generation, reported, _ = unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	return generation, reported
}
