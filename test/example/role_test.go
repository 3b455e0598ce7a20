package example_test

import (
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func readRules(t *testing.T, h *harness.H) []rbacv1.PolicyRule {
	t.Helper()
	for document := range strings.SplitSeq(read(t, h, "ci-role.yaml"), "\n---\n") {
		var role rbacv1.Role
		if check.NoError(t, yaml.Unmarshal([]byte(document), &role)); role.Kind == "Role" {
			return role.Rules
		}
	}
	t.Fatal("ci-role.yaml has no Role")
	return nil
}

// nameOf tells the rules apart, by their first resource and last verb.
func nameOf(rule rbacv1.PolicyRule) string {
	return rule.Verbs[len(rule.Verbs)-1] + " " + rule.Resources[0]
}

// withoutRule shows, for each rule, a step of TestEveryCommandUnderTheRole going wrong without it.
var withoutRule = map[string]func(t *testing.T, h *harness.H){
	"delete configmaps":  func(_ *testing.T, h *harness.H) { deployLogin(h).Fails(`cannot get resource "secrets"`) },
	"delete deployments": func(_ *testing.T, h *harness.H) { deployLogin(h).Fails("grant it list on deployments") },
	"delete jobs":        func(_ *testing.T, h *harness.H) { deployLogin(h).Fails("grant it list on jobs") },
	"delete leases":      func(_ *testing.T, h *harness.H) { deployLogin(h, "--ttl", "7d").Fails("--ttl", "Leases") },
	"watch pods":         func(_ *testing.T, h *harness.H) { deployLogin(h).Succeeds().Lacks("schema is up to date") },
	"get pods/log":       func(_ *testing.T, h *harness.H) { deployLogin(h).Succeeds().Lacks("schema is up to date") },
	"watch replicasets": func(t *testing.T, h *harness.H) {
		breakWeb(t, h)
		edit(t, h, "deploy/branch/web.yaml.tmpl", "  replicas:", "  progressDeadlineSeconds: 5\n  replicas:")
		deployLogin(h).TimesOut("Deployment/login-web").Lacks("invalid image name")
	},
	"watch events": func(t *testing.T, h *harness.H) {
		breakWeb(t, h)
		deployLogin(h).Fails("may not list events").Lacks("Events:")
	},
	"list daemonsets": func(_ *testing.T, h *harness.H) {
		deployLogin(h).Succeeds()
		h.Run("restart", "--selector", "branch=login").Fails("daemonsets")
	},
	"delete pods": func(_ *testing.T, h *harness.H) {
		deployLogin(h).Succeeds()
		h.Run("run", "--template", "login-seed").Fails("create", "pods")
	},
}

func TestEachRuleIsNeeded(t *testing.T) {
	rules := readRules(t, newShop(t))
	if len(rules) != len(withoutRule) {
		t.Fatalf("the Role has %d rules, and %d are shown to be needed", len(rules), len(withoutRule))
	}
	for i, rule := range rules {
		t.Run(nameOf(rule), func(t *testing.T) {
			goesWrong, known := withoutRule[nameOf(rule)]
			if !known {
				t.Fatal("nothing shows that this rule is needed")
			}
			h := newShop(t)
			h.Kubectl("create", "-f", "deploy/shared").Succeeds()
			goesWrong(t, h.WithRules(slices.Delete(slices.Clone(rules), i, i+1)...))
		})
	}
}
