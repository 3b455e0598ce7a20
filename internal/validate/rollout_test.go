package validate

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/manifest"
)

func parseObject(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	var object unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return &object
}

func TestRolloutAnnotations(t *testing.T) {
	const deployment, job = `apiVersion: apps/v1, kind: Deployment`, `apiVersion: batch/v1, kind: Job`
	for _, c := range []struct {
		object, name, value string
		valid               bool
	}{
		{deployment, "timeout-override", "PT1H", true},
		{deployment, "timeout-override", "0s", false},
		{deployment, "timeout-override", "25h", false},
		{deployment, "instance-timeout", "300", false},
		{deployment, "required-rollout", "50%", true},
		{deployment, "required-rollout", "101%", false},
		{deployment, "required-rollout", "most", false},
		{deployment, "required-rollout", "maxUnavailable", true},
		{deployment + `, spec: {strategy: {type: Recreate}}`, "required-rollout", "maxUnavailable", false},
		{job, "required-rollout", "none", true},
		{job, "required-rollout", "50%", false},
		{job, "skip-endpoint-validation", "yes", false},
		{job, "instance-rollout-conditions", "true", true},
		{job, "instance-rollout-conditions", `{"success_conditions": [{"path": "$.a", "value": false}], "unknown": 1}`, true},
		{job, "instance-rollout-conditions", `{"success_conditions": [{"path": "$.a"}]}`, false},
		{job, "instance-rollout-conditions", `{"success_conditions": [{"path": "$.a[", "value": 1}]}`, false},
		{job, "instance-rollout-conditions", `{"success_conditions": [{"path": "$.a[?(@.b==1 && @.c==2)]", "value": 1}]}`, false},
		{job, "instance-rollout-conditions", `{"success_conditions": []}`, false},
	} {
		for _, key := range []string{"kdeploy/" + c.name, "krane.shopify.io/" + c.name} {
			object := parseObject(t, "{"+c.object+"}")
			object.SetAnnotations(map[string]string{key: c.value})
			problems := rolloutAnnotations(&manifest.Object{Unstructured: object})
			if (len(problems) == 0) != c.valid || (!c.valid && !strings.Contains(problems.Error(), key)) {
				t.Errorf("%s: %s: got %v", key, c.value, problems)
			}
			if err := annotation.CheckCRD(object.GetAnnotations()); (err != nil) != (!c.valid && annotation.HasConditions(object.GetAnnotations())) {
				t.Errorf("%s: %s on a live CRD: got %v", key, c.value, err)
			}
		}
	}
}

func TestMisplacedRolloutAnnotationsCauseWarnings(t *testing.T) {
	expect(t, Options{}, true, map[string]string{
		annotated("v1 Service", "kdeploy/required-rollout: none"):                                                        "",
		annotated("apps/v1 Deployment", "kdeploy/required-rollout: 50%"):                                                 "",
		annotated("apps/v1 StatefulSet", "kdeploy/required-rollout: 50%"):                                                "only to a Deployment",
		annotated("v1 Pod", "kdeploy/required-rollout: none") + "spec: {restartPolicy: Never}":                           "always awaited",
		annotated("v1 Secret", "krane.shopify.io/timeout-override: 1m"):                                                  "as soon as it exists",
		annotated("apps/v1 Deployment", "kdeploy/skip-endpoint-validation: 'true'"):                                      "only to a Service",
		annotated("apps/v1 Deployment", "kdeploy/instance-timeout: 1m"):                                                  "only to a custom resource",
		annotated("v1 Service", "kdeploy/restart: 'true'"):                                                               "only to a Deployment, StatefulSet",
		object("batch/v1 Job", "name: a", "spec: {template: {metadata: {annotations: {kdeploy/timeout-override: 1m}}}}"): "on a pod template",
	})
}
