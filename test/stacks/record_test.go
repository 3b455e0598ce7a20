package stacks_test

import (
	"os"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestLeaseRecordsTheDeploy(t *testing.T) {
	h := harness.New(t)
	args := stackOf(h, "branch=a,app=shop", harness.ConfigMap("settings"), harness.CronJob("nightly"))
	h.Run("deploy", with(args, "--labels", "team=x", "--current-sha", "abc123", "--ttl", "7d")...).Succeeds()

	const canonical = "app=shop,branch=a"
	record := recordOf(t, h, canonical)
	check.Equal(t, "record", record, lease.Record{
		Version: 1, ID: lease.ID{Selector: canonical}, Labels: map[string]string{"app": "shop", "branch": "a", "team": "x"},
		Kinds: []string{"ConfigMap", "CronJob.batch"}, Revision: "abc123", Result: "success",
		Time: record.Time, TTLSeconds: 604800, Expires: record.Time.Add(7 * 24 * time.Hour),
	})
	check.Equal(t, "the Lease's labels", h.Get(leaseOf(canonical)).GetLabels(), map[string]string{"kdeploy/lease": "true"})
	check.Equal(t, "the number of Leases", len(h.Names("Lease", "")), 1)
}

func TestRefusalLeavesTheRecordAsItWas(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.ConfigMap("foreign"))
	refused := with(stackOf(h, "branch=a", harness.ConfigMap("foreign")), "--ttl", "1h", "--current-sha", "bad")
	h.Run("deploy", refused...).Fails("nothing was changed")
	check.Equal(t, "Leases", h.Names("Lease", ""), nil)

	deployOne(h, "branch=a", "settings", "--current-sha", "good")
	before := recordOf(t, h, "branch=a")
	h.Run("deploy", refused...).Fails("nothing was changed")
	check.Equal(t, "record", recordOf(t, h, "branch=a"), before)
	h.Expect(leaseOf("branch=a"), holderPath, "")
}

func TestOnlyADeployLeavesALease(t *testing.T) {
	h := harness.New(t)
	kubectlApply(h, "branch=a", harness.Deployment("web").Replicas(0).Annotations("kdeploy/restart=true"))
	watched, p := h.WithProxy(nil)

	watched.Run("restart", "-l", "branch=a").Succeeds()
	watched.Run("label", "-l", "branch=a", "--labels", "team=x").Succeeds()
	watched.Run("status", "-l", "branch=a").Succeeds("Deployment/web")
	p.ExpectNone(t, "writes to Leases", writeTo("leases"))
	destroy(watched, "branch=a").Succeeds().Did(result.Pruned, "Deployment/web")
	check.Equal(t, "Leases", h.Names("Lease", ""), nil)
}

func TestUnreadableRecordIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	for name, each := range map[string]struct{ record, remedy string }{
		"newer":   {`{"time": {"unix": 1}, "version": 2, "stack": {"branch": "a"}}`, "upgrade kdeploy"},
		"damaged": {`{"version": 1, "sel`, "kubectl delete lease"},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			deployOne(h, "branch=a", "settings")
			deployOne(h, "branch=b", "other")
			storeRecord(h, "branch=a", each.record)
			version := h.Get(leaseOf("branch=a")).GetResourceVersion()
			next := stackOf(h, "branch=a", harness.ConfigMap("next"))

			h.Run("deploy", next...).Fails(leaseOf("branch=a"), each.remedy)
			h.Run("diff", next...).Fails(each.remedy)
			destroy(h, "branch=a").Fails(each.remedy)
			check.Equal(t, "stacks", selectors(listed(h)), []string{"branch=a", "branch=b"})
			h.WithStdin("main").Run("gc", inJSON("--key", "branch", "--keep-from", "-", "--yes")...).Succeeds(each.remedy).Did(result.Pruned, "ConfigMap/other")
			h.Expect(leaseOf("branch=a"), ".metadata.resourceVersion", version)
			h.Present("ConfigMap/settings")

			h.Delete(leaseOf("branch=a"))
			h.Run("deploy", inJSON(next...)...).Succeeds().Did(result.Pruned, "ConfigMap/settings")
		})
	}
}

func TestCopyOfALeaseDoesNotStandInForIt(t *testing.T) {
	h := harness.New(t)
	deployOne(h, "branch=a", "settings", "--current-sha", "real")
	h.Create(harness.Object("coordination.k8s.io/v1", "Lease", "saved-copy").Labels("kdeploy/lease=true").
		Annotations(recordKey + `={"version":1,"selector":"branch=a","revision":"stale"}`))

	h.Run("list").Succeeds("Lease/saved-copy").Matches(`^branch=a +1 +success +real`)
}

func TestUserWithoutLeasePermissionsWorksUnlocked(t *testing.T) {
	h := harness.New(t)
	limited := h.WithRules(harness.Allow("", "configmaps"))
	args := stackOf(h, "branch=a", harness.ConfigMap("settings"))

	limited.Run("deploy", with(args, "--ttl", "1d")...).Fails("--ttl", "may not use Leases")
	limited.Run("diff", with(args, "--ttl", "1d")...).Fails("--ttl", "may not use Leases")
	h.Absent("ConfigMap/settings")
	limited.Run("deploy", args...).Succeeds("may not use Leases")
	h.Absent(leaseOf("branch=a"))
	limited.Run("list").Succeeds("may not list Leases").Matches(`^branch=a +1 `)
	limited.Run("status", "-l", "branch=a").Succeeds("ConfigMap/settings")
	limited.WithStdin("main").Run("gc", "--key", "branch", "--keep-from", "-", "--yes").Fails("pins are kept in Leases")
	destroy(limited, "branch=a").Succeeds("may not use Leases").Did(result.Pruned, "ConfigMap/settings")
	h.Absent("ConfigMap/settings")
}

func TestUserWithSomeLeasePermissionsIsToldWhichAreMissing(t *testing.T) {
	h := harness.New(t)
	allowed := func(verbs ...string) *harness.H {
		return h.WithRules(harness.Allow("", "configmaps"), rbacv1.PolicyRule{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: verbs})
	}
	deployOne(h, "branch=a", "settings", "--ttl", "1h")
	backdate(t, h, "branch=a", 2*time.Hour)

	allowed("get", "list").Run("gc", "--yes").Fails("may not lock stack branch=a")
	h.Present("ConfigMap/settings")
	destroy(allowed("get", "list", "update"), "branch=a").Fails("grant it delete on leases").Did(result.Pruned, "ConfigMap/settings")
	h.Expect(leaseOf("branch=a"), holderPath, "")
}

// The fixture is what the first release stored. Every later one has to go on reading it.
func TestFormatVersion1IsStillRead(t *testing.T) {
	h := harness.New(t)
	fixture, err := os.ReadFile("testdata/format-1.yaml")
	check.NoError(t, err)
	leaseText, objectText, _ := strings.Cut(strings.ReplaceAll(string(fixture), "staging", h.Namespace), "---\n")
	var stored coordinationv1.Lease
	var object corev1.ConfigMap
	check.NoError(t, yaml.UnmarshalStrict([]byte(leaseText), &stored))
	check.NoError(t, yaml.UnmarshalStrict([]byte(objectText), &object))
	_, err = h.Client.CoordinationV1().Leases(h.Namespace).Create(t.Context(), &stored, metav1.CreateOptions{FieldManager: "kdeploy-lock"})
	check.NoError(t, err)
	_, err = h.Client.CoreV1().ConfigMaps(h.Namespace).Create(t.Context(), &object, metav1.CreateOptions{FieldManager: "kdeploy"})
	check.NoError(t, err)

	check.Equal(t, "stacks", listed(h), []result.Stack{{
		Namespace: h.Namespace, Selector: "app=shop,branch=login", Labels: map[string]string{"app": "shop", "branch": "login", "team": "a"},
		Objects: 1, Result: "success", Revision: "3f2a9c1",
		Deployed: time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC), Expires: time.Date(2025, 1, 8, 12, 0, 0, 0, time.UTC),
	}})
	same := stackOf(h, "branch=login,app=shop", harness.ConfigMap("login-settings", "level=info").Labels("team=a"))
	h.Run("diff", inJSON(same...)...).Succeeds().Did(result.Unchanged, "ConfigMap/login-settings")
	h.Run("gc", inJSON("--yes")...).Succeeds().Did(result.Pruned, "ConfigMap/login-settings")
	check.Equal(t, "Leases", h.Names("Lease", ""), nil)
}
