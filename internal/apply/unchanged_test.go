package apply

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/kdeploy/kdeploy/internal/kube"
)

func TestHasAllOnlyIfAMergeWouldChangeNothing(t *testing.T) {
	wanted := parse(t, `
metadata: {labels: {app: web}, finalizers: [a, b]}
spec:
  selector: {matchLabels: {app: web}}
  template:
    spec:
      tolerations: [{key: a}, {key: b}]
      volumes: [{name: config, configMap: {name: web}}]
      containers:
      - {name: main, args: [a, b], env: [{name: A, value: a}, {name: B, value: b}]}
      - {name: sidecar, image: busybox}`)
	random, passed := rand.New(rand.NewPCG(1, 0)), 0
	for range 2000 {
		live := drift(random, runtime.DeepCopyJSON(wanted)).(map[string]any)
		if !hasAll(reflect.TypeFor[*appsv1.Deployment](), live, wanted) {
			continue
		}
		merged, err := strategicpatch.StrategicMergeMapPatch(runtime.DeepCopyJSON(live), runtime.DeepCopyJSON(wanted), appsv1.Deployment{})
		if diff := cmp.Diff(live, map[string]any(merged)); err != nil || diff != "" {
			t.Fatalf("it passed for unchanged, but a merge gives %v and changes it:\n%s", err, diff)
		}
		if !kube.Equal(live, wanted) {
			passed++
		}
	}
	if passed < 100 {
		t.Errorf("only %d objects with added fields passed for unchanged", passed)
	}
}

// drift now and then adds or drops a field, changes a value, or shortens or reorders a list.
func drift(random *rand.Rand, value any) any {
	rarely := func() bool { return random.IntN(50) == 0 }
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if value[name] = drift(random, value[name]); rarely() {
				delete(value, name)
			}
		}
		if random.IntN(10) == 0 {
			value["defaulted"] = true
		}
	case []any:
		for i := range value {
			value[i] = drift(random, value[i])
		}
		if rarely() {
			slices.Reverse(value)
		}
		if rarely() {
			return value[1:]
		}
	case string:
		if rarely() {
			return value + "-edited"
		}
	}
	return value
}
