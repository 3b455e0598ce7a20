package project_test

import (
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

const grants = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [endpoints], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: app}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: viewer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: app}]
`

func rulesOf(t *testing.T, output *harness.Output) []rbacv1.PolicyRule {
	t.Helper()
	var role rbacv1.Role
	check.NoError(t, yaml.UnmarshalStrict([]byte(output.Succeeds().Stdout), &role))
	return role.Rules
}

func TestAStackLivesItsWholeLifeUnderItsRole(t *testing.T) {
	admin := newRepository(t)
	admin.Create(harness.Secret("outside", "key=made-up-value"))
	admin.WriteText("k8s/grants.yaml", grants)
	admin.Write("k8s/app.yaml", harness.ServiceAccount("app"), harness.Service("web"),
		harness.Deployment("web").ConfigEnv("settings").SecretEnv("KEY", "outside", "key").Does("log listening"),
		harness.Fixture("statefulset-with-pvc.yaml.tmpl", "name=db", "class="+admin.StorageClass(storagev1.VolumeBindingImmediate, 1))[0],
		harness.Job("clean-up").Annotations("kdeploy/task=destroy").Does("log cleaning up; exit 0"))
	settings := func(value string) {
		admin.Write("k8s/settings.yaml", harness.ConfigMap("settings", "MODE="+value).Annotations("kdeploy/deploy-method-override=replace"))
	}
	settings("first")
	admin.Write("production/report.yaml", harness.CronJob("report"))
	admin.Kdeploy("init", "-f", "k8s").Succeeds()
	admin.WriteText("kdeploy.yaml", replace(t, read(t, admin, "kdeploy.yaml"), "default-branch: {", "default-branch: {filenames: [k8s, production], "))
	admin.WriteText("kdeploy.yaml", replace(t, read(t, admin, "kdeploy.yaml"), "${branch}-"+tagOf(t, admin), "${branch}-shop"))
	h := admin.WithRules(rulesOf(t, admin.Kdeploy("role", "--stack", "branch").Has("binds ClusterRole/view"))...)
	run := func(verb string, flags ...string) *harness.Output {
		return h.Kdeploy(append([]string{verb, "--stack", "branch"}, flags...)...).Succeeds().Lacks("forbidden")
	}

	run("diff")
	run("deploy")
	h.Present("CronJob/main-shop-report", "RoleBinding/main-shop-viewer", "PersistentVolumeClaim/data-main-shop-db-0")
	settings("second")
	run("diff").Has("+  MODE: second")
	run("deploy")
	h.Expect("ConfigMap/main-shop-settings", ".data.MODE", "second")
	run("history")
	run("rollback")
	h.Expect("ConfigMap/main-shop-settings", ".data.MODE", "first")
	run("restart", "--deployments", "main-shop-web")
	run("sleep")
	h.Expect("StatefulSet/main-shop-db", ".spec.replicas", "0")
	run("wake")
	run("status")
	run("logs", "deployment/web").Has("listening")
	run("destroy", "--branch", "main", "--delete-data", "--yes").Has("cleaning up")
	h.Absent("Deployment/main-shop-web", "PersistentVolumeClaim/data-main-shop-db-0", "Role/main-shop-reader")
	h.Eventually("the history goes with the Lease", func() bool { return len(h.Names("Secret", "kdeploy/history")) == 0 })
	check.Equal(t, "the Secrets that are left", h.Names("Secret", ""), []string{"outside"})
}

func TestRoleHasNothingThatTheInputDoesNotNeed(t *testing.T) {
	h := harness.New(t)
	h.Write("k8s/a.yaml", harness.ConfigMap("a", "k=v"))
	h.Kdeploy("role", "-f", "k8s").Succeeds("configmaps", "leases").Lacks("secrets", "watch", "pods/log", "*")
	h.Kdeploy("role", "-f", "k8s", "--history", "3").Succeeds("secrets")
	verbsOn := func(resource string, args ...string) (verbs []string) {
		for _, rule := range rulesOf(t, h.Kdeploy(append([]string{"role"}, args...)...)) {
			if slices.Contains(rule.Resources, resource) {
				verbs = append(verbs, rule.Verbs...)
			}
		}
		return verbs
	}
	check.Equal(t, "the verbs for a history", verbsOn("secrets", "-f", "k8s", "--history", "3"), []string{"get", "list", "create", "delete"})
	h.Write("web.yaml", harness.Deployment("web").ConfigEnv("outside").SecretEnv("KEY", "outside", "key"))
	for _, resource := range []string{"configmaps", "secrets"} {
		check.Equal(t, "the verbs on outside "+resource, verbsOn(resource, "-f", "web.yaml", "--roll-on-config"), []string{"get"})
	}
	h.WriteText("k8s/b.yaml", "apiVersion: gateway.networking.k8s.io/v1\nkind: Gateway\nmetadata: {name: a}\n")
	h.Kdeploy("role", "-f", "k8s").Succeeds("- gateways\n", "kubectl api-resources")
}
