package isolation_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

const noWait = "--no-verify-result"

// database is a StatefulSet whose PVCs stay Pending, so its pods never start.
func database(name, template string, replicas int) *harness.Manifest {
	return harness.StatefulSet(name).Replicas(replicas).Merge(fmt.Sprintf(`spec: {volumeClaimTemplates: [
		{metadata: {name: %s}, spec: {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]}`, template))
}

// ownPods is a Deployment whose pods have tier=front, and whose selector needs its branch's label.
func ownPods(name, branch string) *harness.Manifest {
	return idle(name).PodLabels("tier=front").Merge("spec: {selector: {matchLabels: {branch: " + branch + "}}}")
}

func frontService(name string) *harness.Manifest {
	return service(name).Merge("spec: {selector: {app: null, tier: front}}")
}

// clashes are pairs of stacks, of which the second is in the way of the first, or lacks something.
var clashes = map[string]struct {
	first, second func() objects
	text          string
	unlisted      string // the resource that shows the clash
}{
	"our selector matches their pods": {
		func() objects { return objects{ownPods("theirs", "main")} },
		func() objects { return objects{ownPods("ours", "b"), frontService("ours")} },
		"its selector matches the pods of Deployment/theirs", "",
	},
	"their Service selects our pods": {
		func() objects { return objects{frontService("theirs")} },
		func() objects { return objects{ownPods("ours", "b")} },
		"so it would send its traffic to these pods too", "services",
	},
	"a required object is missing": {
		func() objects { return objects{harness.ConfigMap("other")} },
		func() objects { return objects{ownPods("ours", "b").SecretEnv("KEY", "missing", "key")} },
		"it needs Secret/missing, which is neither in the input nor in the cluster", "secrets",
	},
	"a host is already served": {
		func() objects {
			return objects{service("web"), ingress("theirs", "shop.example.com"), ingress("theirs-too", "b-shop.example.com")}
		},
		func() objects { return objects{ingress("ours", "shop.example.com")} },
		"already serves", "",
	},
	"two StatefulSets have the same PVCs": {
		func() objects { return objects{database("main-db", "data", 0), database("main-b-db", "data", 0)} },
		func() objects { return objects{database("db", "data-main", 0)} },
		"would be those of StatefulSet/main-", "",
	},
}

func TestClashWithAnotherStackWarnsAndStrictRefuses(t *testing.T) {
	t.Parallel()
	for name, clash := range clashes {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			plain(h, "main", clash.first(), noWait).Succeeds()
			refuses(t, h, func() *harness.Output { return plain(h, "b", clash.second(), noWait, "--strict") }, clash.text, "app.yaml")
			warns(t, plain(h, "b", clash.second(), noWait), clash.text)
		})
	}
}

func TestIsolateRefusesAClashUnlessNoStrictIsGiven(t *testing.T) {
	t.Parallel()
	for name, clash := range clashes {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			plain(h, "main", clash.first(), noWait).Succeeds()
			if strings.HasPrefix(name, "our selector") {
				warns(t, isolated(h, "b", clash.second())) // it has been narrowed
				return
			}
			refuses(t, h, func() *harness.Output { return isolated(h, "b", clash.second(), noWait) }, clash.text, "--no-strict")
			warns(t, isolated(h, "b", clash.second(), noWait, "--no-strict"), clash.text)
		})
	}
}

func TestCheckIsLeftOutWhereTheUserMayNotList(t *testing.T) {
	t.Parallel()
	for name, clash := range clashes {
		if clash.unlisted == "" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			plain(h, "main", clash.first(), noWait).Succeeds()
			limited := h.WithRules(harness.Allow("apps", "deployments", "replicasets"), harness.Allow("", "pods"), harness.Allow("coordination.k8s.io", "leases"))
			isolated(limited, "b", clash.second()).Succeeds().Lacks(clash.text)
			h.Present("Deployment/b-ours")
		})
	}
}

func TestIsolatedBranchesRaiseNoAlarm(t *testing.T) {
	h := harness.New(t)
	for _, branch := range []string{"fix", "fix-api", "main"} {
		warns(t, isolated(h, branch, objects{
			idle("web").ConfigEnv("settings"), service("web"), harness.ConfigMap("settings"), ingress("web", "shop.example.com"), database("db", "data", 0),
			harness.Object("policy/v1", "PodDisruptionBudget", "web").Merge("spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}"),
			harness.Object("networking.k8s.io/v1", "NetworkPolicy", "all").Merge("spec: {podSelector: {}}"),
		}, noWait))
	}
}

func TestBranchNeverGetsAnothersPVCs(t *testing.T) {
	h := harness.New(t)
	const pvc = "PersistentVolumeClaim/data-fix-api-db-0"
	second := func() *harness.Output { return isolated(h, "fix-api", objects{database("db", "data", 0)}) }
	isolated(h, "fix", objects{database("api-db", "data", 1)}, noWait).Succeeds()
	h.Await(pvc, ".metadata.labels.branch", "fix")
	refuses(t, h, second, "StatefulSet/fix-api-db", "branch=fix")

	destroy(h, "fix").Succeeds()
	h.Eventually("the StatefulSet's pod to go", func() bool { return len(h.Names("Pod", "")) == 0 })
	refuses(t, h, second, "its pods would mount "+pvc, "branch=fix", "--name")
	warns(t, isolated(h, "fix-api", objects{database("db", "data", 0)}, "--name", "other"))
	warns(t, isolated(h, "fix", objects{database("api-db", "data", 0)}))
}

func TestReferenceToAnotherBranchsObjectOnlyWarns(t *testing.T) {
	h := harness.New(t)
	plain(h, "main", objects{harness.ConfigMap("settings")}).Succeeds()
	warns(t, isolated(h, "a", objects{idle("web").ConfigEnv("settings")}), "it uses ConfigMap/settings, which belongs to", "branch=main")
	h.Expect("Deployment/a-web", containerPath+".envFrom[0].configMapRef.name", "settings")
}

func TestMissingObjectOnlyWarnsWhereATaskMayMakeIt(t *testing.T) {
	h := harness.New(t)
	warns(t, isolated(h, "a", objects{idle("web").SecretEnv("KEY", "made", "key"), harness.Task("make")}), "it needs Secret/made")
}

func TestFirstDeployAndDiffListWhatIsUsedFromOutside(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.Service("payments"), harness.Service("ledger"), harness.Service("unused"), harness.Secret("license", "key=abcdefgh"))
	app := func() objects {
		return objects{
			idle("web").Env("PAYMENTS_URL=http://payments:80", "MAIL_URL=smtp://nowhere:25").SecretEnv("KEY", "license", "key"),
			harness.Secret("login", "DB_HOST=tangerine", "url=postgres://marmalade:5432", "password=quince:8080", "LEDGER_URL=http://ledger:80"),
		}
	}
	watched, p := h.WithProxy(nil)
	secretParts := []string{"tangerine", "marmalade", "quince"}
	for _, verb := range []string{"diff", "deploy", "diff"} {
		run(watched, verb, "a", app(), "--isolate", "-v").Matches(`Uses from outside the stack: Secret/license, Service/ledger, Service/payments$`).
			Lacks(secretParts...).Lacks("Service/nowhere", "Service/unused")
	}
	// A request's address ends up in the server's audit log.
	p.ExpectNone(t, "requests that name a part of a Secret", func(r proxy.Request) bool {
		return slices.ContainsFunc(append(secretParts, "ledger"), func(part string) bool { return strings.Contains(r.String(), part) })
	})
	isolated(h, "a", app()).Succeeds().Lacks("Uses from outside")
}
