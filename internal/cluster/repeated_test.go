package cluster

import (
	"hash/maphash"
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/test/support/check"
)

func TestOnlyEqualValuesAreShared(t *testing.T) {
	repeated := &repeatedValues{seed: maphash.MakeSeed()}
	received := func(apiVersion, kind, fields string) uintptr {
		object := &unstructured.Unstructured{}
		check.NoError(t, object.UnmarshalJSON([]byte(`{"apiVersion": "`+apiVersion+`", "kind": "`+kind+`", "metadata": {"managedFields": [{"fieldsV1": `+fields+`}]}}`)))
		before := object.DeepCopy()
		repeated.shareIn(object)
		check.Equal(t, "the object", object, before)
		return reflect.ValueOf(kube.ItemsAt(object.Object, "metadata", "managedFields")[0]["fieldsV1"]).Pointer()
	}
	first := received("apps/v1", "Deployment", `{"a": {}, "b": 1}`)
	check.Equal(t, "an equal value is shared", received("apps/v1", "Deployment", `{"b": 1, "a": {}}`) == first, true)
	check.Equal(t, "another value with the same hash is shared", received("apps/v1", "Deployment", `{"a": {}, "b": 2}`) == first, false)
	check.Equal(t, "a pod's value is shared", received("v1", "Pod", `{"a": {}, "b": 1}`) == first, false)
}
