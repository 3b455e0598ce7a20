package plan

import (
	"testing"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
)

func TestANewAliasIsSaidToReplacePodsOnlyWhereItDoes(t *testing.T) {
	const pod = "{spec: {containers: [{name: a}]}}"
	for text, want := range map[string]string{
		"apiVersion: apps/v1, kind: Deployment, spec: {template: " + pod + "}":                      "its pods are replaced, to get",
		"apiVersion: apps/v1, kind: ReplicaSet, spec: {template: " + pod + "}":                      "its new pods get",
		"apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {spec: {template: " + pod + "}}}": "its new pods get",
		"apiVersion: v1, kind: PodTemplate, template: " + pod:                                       "its new pods get",
	} {
		objects, problems := manifest.Parse("app.yaml", []byte("{metadata: {name: web}, "+text+"}"))
		check.NoError(t, problems.Err())
		step := Step{unaliased: objects[0]}
		step.Source, step.Live, step.Action = objects[0], objects[0].Unstructured, result.Configured
		step.Kind.GroupVersionKind = objects[0].GroupVersionKind()
		p := Plan{Steps: []Step{step}, Aliases: Aliases{{Service: "a-db", IP: "10.0.0.1", Hostnames: []string{"db"}}}}
		p.explainAliases()
		check.Equal(t, text, p.Steps[0].Cause, want+" a host alias for Service/a-db")
	}
}
