package deploy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

const scalesWeb = "spec: {maxReplicas: 10, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}"

func role(name string) *harness.Manifest {
	return harness.Object("rbac.authorization.k8s.io/v1", "Role", name).Merge("rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]")
}

// roleBinding is RoleBinding/who, which gives a Role to the default ServiceAccount.
func roleBinding(role string) *harness.Manifest {
	return harness.Object("rbac.authorization.k8s.io/v1", "RoleBinding", "who").Merge(
		"{roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: " + role + "}, subjects: [{kind: ServiceAccount, name: default}]}")
}

func pdb(name string) *harness.Manifest {
	return harness.Object("policy/v1", "PodDisruptionBudget", name).Merge("spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}")
}

func manyKinds() objects {
	return append(harness.Fixture("kinds-without-pods.yaml"), scaledToZero("web"), harness.Service("web"), statefulSetWithPVC("db", "Retain"),
		harness.Job("once"), harness.DaemonSet("agent").Merge("spec: {template: {spec: {nodeSelector: {no-such: node}}}}"))
}

func TestEveryKindIsAppliedLeftAloneAndPruned(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"--no-server-side", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			h := harness.New(t)
			watched, p := h.WithProxy(nil)
			empty := h.Snapshot("")
			out := deploy(h, manyKinds(), mode, "--no-verify-result").Succeeds()
			var refs []string
			for _, change := range empty.Changes() {
				refs = append(refs, strings.TrimPrefix(change, "created "))
			}
			if out.Did(result.Created, refs...); len(refs) != len(manyKinds()) {
				t.Fatalf("only %v were created", refs)
			}
			h.Await("Job/once", `.status.conditions[?(@.type=="Complete")].status`, "True")

			deploy(watched, manyKinds(), mode, "--no-verify-result").Succeeds().Did(result.Unchanged, refs...)
			expectWrites(t, p)

			deploy(watched, objects{placeholder()}, "--max-prune", "100%").Succeeds().Did(result.Pruned, refs...)
			empty.Changed("created ConfigMap/placeholder")
			expectOrder(t, p, "POST configmaps/placeholder", "DELETE deployments/web", "DELETE secrets/web", "DELETE serviceaccounts/web")
			h.Eventually("the Job's pod to go with it", func() bool { return len(h.Names("Pod", "")) == 0 })
		})
	}
}

func TestLosingMostOfAStackNeedsMaxPrune(t *testing.T) {
	h := harness.New(t)
	deploy(h, configMaps("c", 20)).Succeeds()
	before := h.Snapshot("")
	few := objects{harness.ConfigMap("c0", "key=changed")}
	refused(t, deploy(h, few), "would prune 19 of the stack's 20 objects", "ConfigMap/c19", "--max-prune 19")
	refused(t, deploy(h, few, "--max-prune", "18"), "more than --max-prune 18")
	refused(t, deploy(h, configMaps("c", 19), "--max-prune", "0"), "ConfigMap/c19")
	before.Unchanged()

	deploy(h, few, "--no-prune").Succeeds()
	before.Changed("changed ConfigMap/c0")
	deploy(h, configMaps("renamed", 20)).Succeeds()
	deploy(h, few, "--max-prune", "20").Succeeds()
	if left := h.Names("ConfigMap", ours); !slices.Equal(left, []string{"c0"}) {
		t.Errorf("%v are left", left)
	}
}

func TestFinishedTasksDoNotCountAsALoss(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{placeholder(), harness.Task("a-"), harness.Task("b-"), harness.Task("c-"), harness.Task("d")}).Succeeds()
	deploy(h, objects{placeholder()}, "--max-prune", "0").Succeeds()
	if left := h.Names("Pod", ""); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestOnlyAHealthyDeployPrunes(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.ConfigMap("config-v1")}).Succeeds()
	broken := objects{harness.ConfigMap("config-v2"), harness.Job("check").ConfigEnv("config-v2").Does("exit 1")}
	kept(t, h, deploy(h, broken).Fails(), "ConfigMap/config-v1", "only a successful deploy prunes")

	late := objects{harness.Deployment("web").Does("unready").Annotations("kdeploy/timeout-override=1s")}
	kept(t, h, deploy(h, late).TimesOut(), "ConfigMap/config-v1", "only a successful deploy prunes")

	deploy(h, late, "--no-verify-result").Succeeds()
	h.Absent("ConfigMap/config-v1", "ConfigMap/config-v2", "Job/check")
}

func TestPruneFirstFreesANodePort(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{placeholder(), serviceWithoutPods("old").Merge("spec: {type: NodePort}"), harness.ConfigMap("common").Annotations(shared)}).Succeeds()
	port := h.Field("Service/old", ".spec.ports[0].nodePort")
	renamed := objects{placeholder(), serviceWithoutPods("new").Merge("spec: {type: NodePort, ports: [{port: 80, nodePort: " + port + "}]}")}

	watched, p := h.WithProxy(nil)
	// The server's dry run does not always notice a port that is taken, so this may fail later.
	failed(t, deploy(h, renamed), "already allocated")
	refused(t, deploy(watched, renamed, "--prune-first", "ConfigMap/placeholder", "--prune-first", "ConfigMap/common", "--prune-first", "old"),
		"it is in the templates", "it cannot be pruned: it is shared", "write KIND/NAME")
	deploy(watched, renamed, "--prune-first", "Service/old").Succeeds().Did(result.Pruned, "Service/old")
	expectWrites(t, p, "DELETE services/old", "POST services/new")
	h.Expect("Service/new", ".spec.ports[0].nodePort", port)
	deploy(h, renamed, "--prune-first", "svc/old").Succeeds("the stack has no such object")
}

func TestPruneFirstCannotReachAnotherStack(t *testing.T) {
	h := harness.New(t)
	deployAs(h, theirs, objects{harness.ConfigMap("other")}).Succeeds()
	deploy(h, objects{placeholder()}, "--prune-first", "ConfigMap/other").Succeeds("the stack has no such object")
	h.Present("ConfigMap/other")
}

func TestPruneDoesNotWaitForAFinalizer(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.ConfigMap("held").Merge("metadata: {finalizers: [example.com/hold]}")}).Succeeds()
	deploy(h, objects{placeholder()}).Succeeds().Did(result.Pruned, "ConfigMap/held")
	deploy(h, objects{placeholder()}).Succeeds().Did(result.Pruned).Did(result.Kept)
	h.Absent("ConfigMap/held")
	h.Patch("ConfigMap/held", "metadata: {finalizers: null}")
}

func TestConfigurationStaysWhileItsWorkloadCannotBeDeleted(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{placeholder(), harness.ConfigMap("settings"), scaledToZero("web").ConfigEnv("settings")}).Succeeds()
	denied, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
		if r.Method == "DELETE" && r.Name == "web" {
			return proxy.Status(403)
		}
		return nil
	})
	out := deploy(denied, objects{placeholder()})
	failed(t, out, "Deployment/web", "cannot delete it")
	kept(t, h, out, "ConfigMap/settings", "has not gone")
}
