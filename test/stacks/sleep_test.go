package stacks_test

import (
	"context"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

const (
	sleeper      = "branch=a"
	replicasPath = ".spec.replicas"
	asleepPath   = ".metadata.annotations.kdeploy/asleep"
	predeployed  = "kdeploy/predeployed=true"
)

func onSleeper(h *harness.H, verb string, flags ...string) *harness.Output {
	return h.Run(verb, with(inJSON("-l", sleeper), flags...)...)
}

// expectSizes takes "Kind/name=replicas".
func expectSizes(h *harness.H, sizes ...string) {
	for _, size := range sizes {
		ref, replicas, _ := strings.Cut(size, "=")
		h.Expect(ref, replicasPath, replicas)
	}
}

func awaitNoPods(h *harness.H, selector string) {
	h.Eventually("the pods to go", func() bool {
		pods, err := h.Client.CoreV1().Pods(h.Namespace).List(context.Background(), metav1.ListOptions{LabelSelector: selector})
		return err == nil && len(pods.Items) == 0
	})
}

func TestSleepAndWakeRestoreWhatThereWas(t *testing.T) {
	for mode, flags := range map[string][]string{"client-side": nil, "server-side": {"--server-side"}} {
		t.Run(mode, func(t *testing.T) {
			h := harness.New(t)
			class := h.StorageClass(storagev1.VolumeBindingWaitForFirstConsumer, 2)
			fleets := h.InstallCRD("Fleet")
			stackWith := func(api, web *harness.Manifest) []string {
				return with(stackOf(h, sleeper, api, web, database("db", class).Replicas(1).Annotations(predeployed), harness.Service("web"),
					harness.Object("autoscaling/v2", "HorizontalPodAutoscaler", "web").Annotations("kdeploy/required-rollout=none").
						Merge("spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}"),
					database("cache", class).Replicas(1).Merge("spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}"),
					harness.Deployment("idle").Replicas(0), harness.Deployment("common").Annotations(shared), harness.DaemonSet("agent"),
					harness.CronJob("nightly"), harness.CronJob("off").Merge("spec: {suspend: true}"),
					fleets.Instance("game").Merge("spec: {replicas: 4, template: {spec: {containers: [{name: main, image: busybox}]}}}"),
				), inJSON(flags...)...)
			}
			app := stackWith(harness.Deployment("api").Replicas(2), harness.Deployment("web"))
			h.Run("deploy", app...).Succeeds()
			deploy(h, "branch=a,part=other", harness.Deployment("other")) // our selector matches its labels
			h.Patch("Deployment/web", "spec: {replicas: 3}", "scale")
			sleepers := []string{"Deployment/api", "Deployment/web", "StatefulSet/db", "CronJob/nightly", "Fleet/game"}
			pvcs, before := h.Names("PersistentVolumeClaim", ""), h.Snapshot("")

			onSleeper(h, "sleep", "--dry-run").Succeeds().Did(result.Slept, sleepers...)
			before.Unchanged()
			onSleeper(h, "sleep").Succeeds("whenScaled: Delete", "it is shared", "a DaemonSet cannot").Did(result.Slept, sleepers...).
				Did(result.Skipped, "StatefulSet/cache", "Deployment/common", "DaemonSet/agent")
			onSleeper(h, "sleep").Succeeds().Did(result.Slept)
			expectSizes(h, "Deployment/api=0", "Deployment/web=0", "StatefulSet/db=0", fleets.Ref("game")+"=0", "StatefulSet/cache=1", "Deployment/common=1", "Deployment/other=1")
			h.Expect("CronJob/nightly", ".spec.suspend", "true")
			awaitNoPods(h, "app in (api,web,db)")
			h.Run("list").Succeeds().Matches(`^branch=a +\d+ +asleep `).Matches(`^branch=a,part=other +\d+ +success `)
			if web := onSleeper(h, "status").Fails("stack branch=a is asleep").Resource("Deployment/web"); web.Status != result.Asleep {
				t.Errorf("status says %+v", web)
			}
			h.Run("restart", "--deployments", "web").Fails("it is asleep", "kdeploy wake")

			onSleeper(h, "wake").Succeeds().Did(result.Woken, sleepers...)
			expectSizes(h, "Deployment/api=2", "Deployment/web=3", "StatefulSet/db=1", fleets.Ref("game")+"=4", "Deployment/idle=0")
			h.Expect("Deployment/web", ".status.availableReplicas", "3")
			h.Expect("Deployment/web", asleepPath, "")
			h.Expect("CronJob/nightly", ".spec.suspend", "false")
			h.Expect("CronJob/off", ".spec.suspend", "true")
			check.Equal(t, "the PVCs", h.Names("PersistentVolumeClaim", ""), pvcs)
			onSleeper(h, "status").Succeeds().Lacks("asleep")

			watched, requests := h.WithProxy(nil)
			watched.Run("deploy", app...).Succeeds().Lacks("by hand")
			requests.ExpectNone(t, "writes by an unchanged deploy", proxy.Request.IsStackWrite)
			h.Run("deploy", stackWith(harness.Deployment("api").Replicas(1), harness.Deployment("web").Replicas(2))...).Succeeds()
			expectSizes(h, "Deployment/api=1", "Deployment/web=2")
		})
	}
}

func TestWakeGoesInWaveOrderAndKeepsChangesByHand(t *testing.T) {
	h := harness.New(t)
	db := harness.StatefulSet("db").Annotations(predeployed).Does("unready; hold; ready")
	first := h.Start("deploy", stackOf(h, sleeper, db, harness.Deployment("web").Replicas(2), harness.Deployment("worker"))...)
	h.Release("db-0")
	first.Wait().Succeeds()
	onSleeper(h, "sleep").Succeeds()
	awaitNoPods(h, "")
	h.Patch("Deployment/worker", "spec: {replicas: 3}", "scale")

	h.Patch("Deployment/web", "metadata: {annotations: {kdeploy/asleep: two}}")
	onSleeper(h, "wake").Fails("Deployment/web", "is damaged")
	expectSizes(h, "StatefulSet/db=0")
	h.Patch("Deployment/web", "metadata: {annotations: {kdeploy/asleep: '2'}}")

	waking := h.Start("wake", "-l", sleeper).WaitFor("waiting")
	expectSizes(h, "StatefulSet/db=1", "Deployment/web=0")
	onSleeper(h, "sleep", "--lock-timeout", "0").Fails("is locked by wake")
	h.Release("db-0")
	waking.Wait().Succeeds("switched on while the stack slept")
	expectSizes(h, "Deployment/web=2", "Deployment/worker=3")
	h.Expect("Deployment/worker", asleepPath, "")
}

func TestDeployWakesTheStackFirst(t *testing.T) {
	h := harness.New(t)
	db := func() *harness.Manifest { return harness.StatefulSet("db").Does("unready; hold; ready") }
	web := func() *harness.Manifest { return harness.Deployment("web").Replicas(2) }
	broken := stackOf(h, sleeper, db(), web().Does("unready; exit 1"), harness.Deployment("old"), harness.CronJob("nightly"))
	h.Run("deploy", with(broken, "--no-verify-result")...).Succeeds()
	h.Eventually("the database's pod", func() bool { return h.Exists("Pod/db-0") })
	onSleeper(h, "sleep").Succeeds()
	awaitNoPods(h, "")

	next := stackOf(h, sleeper, db().Labels("revision=2"), web(), harness.Task("migrate"), harness.CronJob("nightly").Merge("spec: {suspend: true}"))
	before := h.Snapshot("")
	h.Run("diff", with(next, "-o", "json", "--exit-code")...).Exits(2).Has("is asleep, and is woken first", "woken: scaled from 0 to 1").
		Did(result.Configured, "StatefulSet/db", "Deployment/web", "CronJob/nightly")
	h.Run("deploy", stackOf(h, sleeper, db(), web().Replicas(-1))...).Fails("nothing was changed")
	before.Unchanged()

	// The task waits for the database, and not for the workload that only this deploy can mend.
	deploying := h.Start("deploy", with(next, "-o", "json", "--max-prune", "100%")...).WaitFor("Deployment/web has not become healthy on waking")
	h.Absent("Pod/migrate")
	h.Expect("CronJob/nightly", ".spec.suspend", "true")
	h.Release("db-0")
	deploying.Wait().Succeeds().Lacks("StatefulSet/db has not become").
		Did(result.Configured, "StatefulSet/db", "Deployment/web", "CronJob/nightly").Did(result.Pruned, "Deployment/old")
	expectSizes(h, "StatefulSet/db=1", "Deployment/web=2")
	onSleeper(h, "status").Succeeds().Lacks("asleep")
}

func TestPartialDeployAdoptionAndDestroyTaskWake(t *testing.T) {
	h := harness.New(t)
	deploy(h, sleeper, harness.StatefulSet("db").Replicas(2), harness.Deployment("moved"), harness.Task("drop").Annotations("kdeploy/task=destroy").Does("hold; exit 1"))
	onSleeper(h, "sleep").Succeeds()
	h.Run("deploy", with(stackOf(h, "branch=b", harness.Deployment("moved")), "--adopt")...).Succeeds()
	expectSizes(h, "Deployment/moved=1", "StatefulSet/db=0")
	h.Run("deploy", with(stackOf(h, sleeper, harness.ConfigMap("settings")), "--no-prune", "-o", "json")...).Succeeds().Did(result.Woken, "StatefulSet/db")
	expectSizes(h, "StatefulSet/db=2")

	onSleeper(h, "sleep").Succeeds()
	destroy(h, sleeper, "--dry-run").Succeeds("the stack is woken for it")
	destroying := h.Start("destroy", "-l", sleeper, "--yes")
	h.Eventually("the task", func() bool { return h.Exists("Pod/drop") })
	h.Expect("StatefulSet/db", ".status.readyReplicas", "2")
	h.Release("drop")
	destroying.Wait().Fails("nothing was deleted")
	h.Run("list").Succeeds().Lacks("asleep")
}

func TestSleepAndWakeRefuseBeforeAnyWrite(t *testing.T) {
	h := harness.New(t)
	app := stackOf(h, sleeper, harness.Deployment("web"), harness.CronJob("nightly"))
	h.Run("deploy", app...).Succeeds()
	limited := h.WithRules(harness.Allow("apps", "deployments"), harness.Allow("coordination.k8s.io", "leases"),
		rbacv1.PolicyRule{APIGroups: []string{"batch"}, Resources: []string{"cronjobs"}, Verbs: []string{"get", "list"}})
	h.Run("sleep", "-l", "branch=typo").Fails("has no workloads")
	h.Run("sleep").Fails("no stack is named")

	before := h.Snapshot("")
	onSleeper(limited, "sleep").Fails("CronJob/nightly", "grant this user patch on cronjobs.batch")
	before.Unchanged()
	h.Run("list").Succeeds().Lacks("asleep")

	onSleeper(h, "sleep").Succeeds()
	before = h.Snapshot("")
	onSleeper(limited, "wake").Fails("it has to be woken", "grant this user patch on cronjobs.batch")
	limited.Run("deploy", app...).Fails("it has to be woken")
	before.Unchanged()
}

func TestSleepChecksAgainAfterAConflict(t *testing.T) {
	h := harness.New(t)
	deploy(h, sleeper, harness.Deployment("grown"), harness.Deployment("taken"))
	sleeping := pauseAt(h, writeTo("deployments"), "sleep", "-l", sleeper)
	h.Patch("Deployment/grown", "spec: {replicas: 2}", "scale")
	h.Patch("Deployment/taken", "metadata: {annotations: {kdeploy/stack: branch=b}}")
	sleeping.resume()
	sleeping.Wait().Fails("Deployment/taken", "taken over meanwhile")
	expectSizes(h, "Deployment/grown=0", "Deployment/taken=1")
	h.Expect("Deployment/grown", asleepPath, "2")
}

func TestGCPutsIdleStacksToSleep(t *testing.T) {
	h := harness.New(t)
	for name, ttl := range map[string][]string{"idle": {"--ttl=7d"}, "fresh": {"--ttl=7d"}, "woken": {"--ttl=7d"}, "raced": {"--ttl=7d"}, "expired": {"--ttl=1h"}, "pinned": {"--ttl=0"}, "plain": nil} {
		h.Run("deploy", with(stackOf(h, "branch="+name, harness.CronJob(name)), ttl...)...).Succeeds()
		if name != "fresh" {
			backdate(t, h, "branch="+name, 3*time.Hour)
		}
	}
	h.Run("wake", "-l", "branch=woken").Succeeds()
	before := h.Snapshot("")
	h.Run("gc", inJSON("--sleep-after", "2h", "--dry-run")...).Succeeds().Did(result.Slept, "CronJob/idle", "CronJob/raced").Did(result.Pruned, "CronJob/expired")
	before.Unchanged()

	locking := func(r proxy.Request) bool { return r.IsWrite() && "Lease/"+r.Name == leaseOf("branch=raced") }
	collecting := pauseAt(h, locking, "gc", inJSON("--sleep-after", "2h", "--yes")...)
	h.Run("wake", "-l", "branch=raced").Succeeds()
	collecting.resume()
	collecting.Wait().Succeeds("woken or removed in the meantime").Did(result.Slept, "CronJob/idle")
	before.Changed("changed CronJob/idle", "deleted CronJob/expired")
	check.Equal(t, "the stacks of a second run", selectors(h.Run("gc", inJSON("--sleep-after", "2h", "--yes")...).Succeeds().Result().Stacks), nil)
}

// The cluster is private because these CRDs have their operator's group, which tests cannot share.
func TestKEDAIsPausedOnlyForWhatSleeps(t *testing.T) {
	h, _ := harness.NewPrivate(t)
	objects, jobs := harness.CRD{Group: "keda.sh", Kind: "ScaledObject"}, harness.CRD{Group: "keda.sh", Kind: "ScaledJob"}
	h.Create(objects.Manifest(), jobs.Manifest())
	h.Eventually("discovery of KEDA's kinds", func() bool {
		served, err := h.Client.Discovery().ServerResourcesForGroupVersion("keda.sh/v1")
		return err == nil && len(served.APIResources) == 4
	})
	scaler := func(target string) *harness.Manifest {
		return objects.Instance(target).Merge("spec: {scaleTargetRef: {name: " + target + "}}")
	}
	const held, paused = `.metadata.annotations.autoscaling\.keda\.sh/paused-replicas`, `.metadata.annotations.autoscaling\.keda\.sh/paused`
	h.Run("deploy", with(stackOf(h, sleeper, harness.Deployment("web"), scaler("web"), harness.Deployment("common").Annotations(shared), scaler("common"),
		harness.Deployment("fixed"), scaler("fixed").Annotations("autoscaling.keda.sh/paused-replicas=1"), jobs.Instance("mail")), "--no-verify-result")...).Succeeds()

	// KEDA would scale the target to zero at the pause, so its size must be remembered by then.
	sleeping := pauseAt(h, writeTo("scaledobjects"), "sleep", inJSON("-l", sleeper)...)
	h.Expect("Deployment/web", asleepPath, "1")
	sleeping.resume()
	sleeping.Wait().Succeeds().Did(result.Skipped, "Deployment/common", "ScaledObject/common")
	for ref, want := range map[string]string{"web": "0", "fixed": "0", "common": ""} {
		h.Expect(objects.Ref(ref), held, want)
	}
	h.Expect(jobs.Ref("mail"), paused, "true")

	onSleeper(h, "wake", "--no-verify-result").Succeeds()
	h.Expect(objects.Ref("web"), held, "")
	h.Expect(objects.Ref("fixed"), held, "1")
	h.Expect(jobs.Ref("mail"), paused, "")
}
