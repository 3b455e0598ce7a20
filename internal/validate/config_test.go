package validate

import "testing"

func TestGenerateAndRollOnConfigAnnotations(t *testing.T) {
	secret := func(value string) string {
		return object("v1 Secret", "name: a, annotations: {kdeploy/generate: "+value+"}", "")
	}
	expect(t, Options{}, false, map[string]string{
		secret("'password, api-key,password,'"): "",
		secret(`"a\r\nb\n"`):                    "",
		secret("' , '"):                         "a.yaml:3: Secret/a: annotation kdeploy/generate names no key",
		secret("'a,password=hunter2'"):          "has no valid key as item 2",
		secret("'a b'"):                         "has no valid key as item 1",
		secret("[a, b]"):                        "a list",
		object("v1 Secret", "generateName: a-, annotations: {kdeploy/generate: a}", ""): "give the Secret a name",
		annotated("v1 ConfigMap", "kdeploy/generate: a"):                                "is only for a Secret",
		annotated("apps/v1 Deployment", "kdeploy/roll-on-config: 'yes'"):                `a.yaml:3: Deployment/a: annotation kdeploy/roll-on-config is "yes"`,
		annotated("apps/v1 Deployment", "kdeploy/roll-on-config: true"):                 "a boolean",
	})
	const rolls = "kdeploy/roll-on-config: 'true'"
	expect(t, Options{}, true, map[string]string{
		annotated("apps/v1 Deployment", rolls):                                                              "",
		annotated("batch/v1 CronJob", rolls):                                                                "it applies only to a Deployment",
		annotated("apps/v1 Deployment", rolls+", kdeploy/deploy-method-override: create"):                   "never updated",
		object("apps/v1 Deployment", "name: a", "spec: {template: {metadata: {annotations: {"+rolls+"}}}}"): "a.yaml:4: Deployment/a: annotation kdeploy/roll-on-config has no effect here: it is on a pod template",
	})
}
