package validate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// object has its metadata on line 3, and rest from line 4.
func object(apiVersionKind, metadata, rest string) string {
	apiVersion, kind, _ := strings.Cut(apiVersionKind, " ")
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {%s}\n%s\n", apiVersion, kind, metadata, rest)
}

func configMap(metadata string) string { return object("v1 ConfigMap", "name: a, "+metadata, "") }

func annotated(apiVersionKind, annotations string) string {
	return object(apiVersionKind, "name: a, annotations: {"+annotations+"}", "")
}

func nameOfLength(length int) string { return "name: " + strings.Repeat("a", length) }

// expect checks that each manifest has exactly one problem, which contains the wanted text, or none if that is empty.
// With warnings it checks the warnings in that way, and allows no problem.
func expect(t *testing.T, options Options, warnings bool, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		objects, problems := manifest.Parse("a.yaml", []byte(text))
		findings := Objects(objects, options)
		got, unwanted := findings.Problems, problems
		if warnings {
			got, unwanted = findings.Warnings, slices.Concat(problems, findings.Problems)
		}
		if len(unwanted) > 0 || len(got) != min(len(want), 1) || !strings.Contains(got.Error(), want) {
			t.Errorf("%.300s\n got %v %v\nwant %s", text, got, unwanted, want)
		}
	}
}

func TestIdentity(t *testing.T) {
	expect(t, Options{Namespace: "staging"}, false, map[string]string{
		"a: b":                                                             "a.yaml:1: kind is missing",
		"kind: Pod.":                                                       "kind is malformed",
		"kind: Pod":                                                        "apiVersion is missing",
		object("a/b/c Pod", "name: a", ""):                                 "apiVersion is malformed",
		"apiVersion: v1\nkind: Pod":                                        "metadata.name is missing",
		object("v1 Pod", "", ""):                                           "a.yaml:3: Pod: metadata.name is missing",
		object("v1 Pod", "name: 12", ""):                                   "metadata.name is a number",
		object("v1 Pod", "generateName: a-", ""):                           "",
		object("v1 Pod", "generateName: A-", ""):                           `generateName "A-" is not valid`,
		object("v1 Secret", "name: Fix/Login", ""):                         `name "Fix/Login" is not valid for a Secret`,
		object("v1 Secret", "name: '{{ .x }}'", ""):                        "add .tmpl",
		object("v1 Secret", "name: ejson-keys", ""):                        "",
		object("v1 Service", "name: 1a", ""):                               "",
		object("v1 Service", "name: a.b", ""):                              "is not valid for a Service",
		object("serving.knative.dev/v1 Service", "name: 1.a", ""):          "",
		object("rbac.authorization.k8s.io/v1 Role", "name: 'a:B'", ""):     "",
		object("batch/v1 CronJob", nameOfLength(52), ""):                   "",
		object("batch/v1 CronJob", nameOfLength(53), ""):                   "a CronJob allows 52",
		object("batch/v1 Job", nameOfLength(64), ""):                       "a Job allows 63",
		object("v1 Namespace", "name: a", ""):                              "global-deploy",
		object("example.com/v1 Namespace", "name: a", ""):                  "",
		configMap("namespace: staging"):                                    "",
		configMap("namespace: other"):                                      `metadata.namespace is "other"`,
		configMap("") + "---\n" + configMap("namespace: staging"):          "a.yaml:6: ConfigMap/a: it is defined twice, first at a.yaml:1",
		configMap("") + "---\n" + object("v1 Secret", "name: a", ""):       "",
		strings.Repeat("---\n"+object("v1 Pod", "generateName: a", ""), 2): "",
	})
	expect(t, Options{Global: true}, false, map[string]string{configMap(""): "is a namespaced kind", object("v1 Namespace", "name: a", ""): ""})
}

func TestSelectorAndLabels(t *testing.T) {
	const own = "name: a, labels: {pr: '12'}"
	expect(t, Options{Selector: stack.Selector{"pr": "12"}}, false, map[string]string{
		configMap("labels: {pr: '12', b: ''}"):     "",
		configMap("labels: {pr: '13', app: shop}"): `selector pr=12 does not match labels app=shop,pr=13; set pr: "12"`,
		configMap(""):                                     "does not match labels (none)",
		configMap("labels: {pr: 12}"):                     `label "pr" is a number, not a string`,
		configMap("labels: {pr: '12', live: yes}"):        `label "live" is a boolean`,
		configMap("labels: {pr: }"):                       `label "pr" is null`,
		configMap("labels: [pr]"):                         "metadata.labels is a list",
		configMap("labels: {pr: '12', a: b/c}"):           `invalid value, "b/c"`,
		configMap("labels: {pr: '12', a b: c}"):           `label key "a b" is not valid`,
		object("v1 Pod", own+", annotations: {a: 1}", ""): `annotation "a" is a number`,
		object("v1 ConfigMap", own, "data: {a: 1}"):       `data key "a" is a number`,
		object("apps/v1 Deployment", "name: a", "spec: {template: {metadata: {labels: {pr: '12'}}}}"):                     "does not match",
		object("batch/v1 CronJob", own, "spec:\n jobTemplate:\n  spec:\n   template:\n    metadata: {labels: {a: true}}"): `a.yaml:8: CronJob/a: label "a" is a boolean`,
		object("v1 Pod", own, "spec: {containers: [{env: [{name: PORT, value: 80}]}]}"):                                   `env "PORT" is a number`,
	})
}

func TestSettings(t *testing.T) {
	expect(t, Options{}, false, map[string]string{
		annotated("v1 ConfigMap", "kdeploy/lifecycle: shared, krane.shopify.io/lifecycle: shared"):       "",
		annotated("v1 ConfigMap", "kdeploy/lifecycle: Shared"):                                           `use "owned" or "shared"`,
		annotated("v1 ConfigMap", "krane.shopify.io/deploy-method-override: force"):                      `"replace-force"`,
		annotated("v1 ConfigMap", "kdeploy/predeployed: 'yes'"):                                          `use "true" or "false"`,
		annotated("v1 ConfigMap", "kdeploy/timeout-override: 1m, krane.shopify.io/timeout-override: 2m"): "disagree",
	})
	expect(t, Options{}, true, map[string]string{
		annotated("v1 ConfigMap", "kdeploy/lifecyle: shared"):                  `did you mean "kdeploy/lifecycle"?`,
		annotated("v1 ConfigMap", "kdeploy.io/lifecycle: shared"):              `did you mean "kdeploy/lifecycle"?`,
		annotated("v1 ConfigMap", "kdeploy/colour: red"):                       "means nothing to kdeploy",
		annotated("v1 ConfigMap", "krane.shopify.io/prunable: 'true', a/b: c"): "",
		configMap("labels: {kdeploy/lifecycle: shared}"):                       "no effect as a label",
	})
}

func TestWarnings(t *testing.T) {
	const own = "name: a, labels: {branch: a}"
	expect(t, Options{Selector: stack.Selector{"branch": "a"}}, true, map[string]string{
		object("v1 Service", own, "spec: {selector: {app: web}}"):                                                               "a.yaml:4: Service/a: spec.selector lacks branch=a",
		object("v1 Service", own, "spec: {selector: {app: web, branch: a}}"):                                                    "",
		object("v1 Service", own, "spec: {}"):                                                                                   "",
		object("v1 Pod", own, "spec: {}"):                                                                                       "restartPolicy is Always",
		object("v1 Pod", own, "spec: {restartPolicy: Never}"):                                                                   "",
		object("batch/v1 Job", own, "spec: {template: {spec: {containers: [{name: c, env: [{name: MODE},\n {name: MODE}]}]}}}"): `a.yaml:5: Job/a: container "c" lists env "MODE" twice`,
	})
}

func TestRolloutAnnotationsAreChecked(t *testing.T) {
	expect(t, Options{}, false, map[string]string{
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, annotations: {kdeploy/timeout-override: soon}}\n": "kdeploy/timeout-override",
	})
}

func TestNamespace(t *testing.T) {
	if warning, problems := Namespace("staging", DefaultProtected, true); warning != "" || problems != nil {
		t.Errorf("unprotected: %q, %v", warning, problems)
	}
	if warning, problems := Namespace("default", DefaultProtected, false); warning == "" || problems != nil {
		t.Errorf("without pruning: %q, %v", warning, problems)
	}
	_, problems := Namespace("default", DefaultProtected, true)
	if got := problems.Error(); !strings.Contains(got, "--no-prune") || !strings.Contains(got, "--protected-namespaces") {
		t.Errorf("with pruning: %q", got)
	}
}
