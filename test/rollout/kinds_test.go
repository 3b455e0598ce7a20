package rollout_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

const onDelete = "spec: {updateStrategy: {type: OnDelete}}"

func TestKindsWithoutPodsAreChecked(t *testing.T) {
	h := harness.New(t)
	stack := append(harness.Fixture("kinds-without-pods.yaml"),
		harness.Deployment("web").Replicas(0), harness.Object("v1", "ResourceQuota", "limits").Merge("spec: {hard: {pods: '5'}}"))
	write(h, stack...)
	out := deploy(h).Succeeds()
	check.Equal(t, "the number of objects in the result", len(out.Result().Resources), len(stack))
	for _, resource := range out.Result().Resources {
		expect(t, out, resource.String(), result.Ready)
	}
	h.Expect("ResourceQuota/limits", ".status.hard.pods", "5")
	h.Expect("PodDisruptionBudget/web", ".status.observedGeneration", "1")
	h.Expect("HorizontalPodAutoscaler/web", scalingReason, "ScalingDisabled")
}

func TestServices(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.Deployment("asleep").Replicas(0), unschedulable(harness.Deployment("shared")))
	write(h, harness.Service("idle"), harness.Deployment("idle").Replicas(0), harness.Service("asleep"), harness.Service("shared"),
		harness.Service("later").Annotations("krane.shopify.io/skip-endpoint-validation=true"),
		harness.Service("manual").Merge("spec: {selector: null}"),
		harness.Service("alias").Merge("spec: {type: ExternalName, externalName: db.example.com}"),
		harness.Service("mistyped").Annotations(shortTimeout))
	out := deploy(h).TimesOut()
	for _, name := range []string{"idle", "asleep", "shared", "later", "manual", "alias"} {
		expect(t, out, "Service/"+name, result.Ready)
	}
	expect(t, out, "Service/mistyped", result.TimedOut, "app=mistyped", "skip-endpoint-validation")
}

func TestPVCsThatBind(t *testing.T) {
	h := harness.New(t)
	deferred := h.StorageClass(storagev1.VolumeBindingWaitForFirstConsumer, 1)
	write(h, harness.PVC("now", h.StorageClass(storagev1.VolumeBindingImmediate, 1)),
		harness.PVC("used", deferred), harness.Deployment("web").Mounts("PersistentVolumeClaim/used"),
		harness.PVC("nightly", deferred), harness.CronJob("nightly").Mounts("PersistentVolumeClaim/nightly"))
	expect(t, deploy(h).Succeeds(), "PersistentVolumeClaim/nightly", result.Ready, "first pod")
	for name, phase := range map[string]string{"now": "Bound", "used": "Bound", "nightly": "Pending"} {
		h.Expect("PersistentVolumeClaim/"+name, ".status.phase", phase)
	}
}

func TestPVCsThatCannotBindStopTheDeploy(t *testing.T) {
	h := harness.New(t)
	write(h, harness.PVC("no-class", "").Annotations(shortTimeout), harness.PVC("wrong-class", "absent").Annotations(shortTimeout),
		harness.PVC("no-volume", h.StorageClass(storagev1.VolumeBindingImmediate, 0)).Annotations(shortTimeout), harness.Deployment("web"))
	out := deploy(h).TimesOut().Did(result.Skipped, "Deployment/web")
	expect(t, out, "PersistentVolumeClaim/no-class", result.TimedOut, "not bound")
	expect(t, out, "PersistentVolumeClaim/no-volume", result.TimedOut, "not bound")
	expect(t, out, "PersistentVolumeClaim/wrong-class", result.TimedOut, "StorageClass absent does not exist")
	h.Absent("Deployment/web")
}

func TestOnDeleteIsAwaitedOnlyOnRequest(t *testing.T) {
	h := harness.New(t)
	const full = "kdeploy/required-rollout=full"
	db := func() *harness.Manifest { return harness.StatefulSet("db").Merge(onDelete) }
	write(h, db())
	deploy(h).Succeeds()
	old := podUIDs(h, "db")

	write(h, db().Image(harness.OtherImage))
	deploy(h).Succeeds("warning: StatefulSet/db: its OnDelete strategy replaces no pod")
	expectNotReplaced(t, h, "db", old)

	write(h, db().Image(harness.OtherImage).Annotations(full))
	running := startDeploy(h).WaitFor("0 of 1 replicas updated")
	h.Delete("Pod/db-0")
	running.Wait().Succeeds()
	h.Expect("Pod/db-0", ".spec.containers[0].image", harness.OtherImage)
}

func TestPartitionIsAwaitedAsFarAsItGoes(t *testing.T) {
	h := harness.New(t)
	db := func(partition string) *harness.Manifest {
		return harness.StatefulSet("db").Replicas(2).Merge("spec: {updateStrategy: {rollingUpdate: {partition: " + partition + "}}}")
	}
	write(h, db("0"))
	deploy(h).Succeeds()

	write(h, db("5").Image(harness.OtherImage))
	deploy(h).Succeeds("warning: StatefulSet/db: partition 5 holds back every replica")
	h.Expect("Pod/db-1", ".spec.containers[0].image", "busybox")

	write(h, db("1").Image(harness.OtherImage))
	expect(t, deploy(h).Succeeds(), "StatefulSet/db", result.Ready, "partition 1 holds back the rest")
	h.Expect("Pod/db-0", ".spec.containers[0].image", "busybox")
	h.Expect("Pod/db-1", ".spec.containers[0].image", harness.OtherImage)
}

func TestJobIsAwaitedUntilItCompletes(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Job("report").Does("sleep 6s; exit 0"), harness.Job("expiring").Merge("spec: {ttlSecondsAfterFinished: 0}"),
		harness.Job("retried").Does("crash-once; exit 0").RestartPolicy(corev1.RestartPolicyOnFailure).Merge("spec: {backoffLimit: 3}"))
	expect(t, deploy(h).Succeeds(), "Job/expiring", result.Ready, "completed")
	h.Expect("Job/report", ".status.succeeded", "1")
	h.Expect("Job/retried", ".status.succeeded", "1")
}

// A Job that has any labels of its own does not inherit its pods'.
func TestFailedJobWithCustomLabelsShowsItsLog(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		job   *harness.Manifest
		flags []string
	}{
		"its own":           {job: harness.Job("report").Labels("team=data")},
		"from the flag":     {harness.Job("report"), []string{"--labels", "team=data"}},
		"restarts in place": {job: harness.Job("report").RestartPolicy(corev1.RestartPolicyOnFailure).Merge("spec: {backoffLimit: 2}")},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			write(h, test.job.Does("log no such table; exit 7"))
			out := deploy(h, test.flags...).Fails()
			expect(t, out, "Job/report", result.Failed, "BackoffLimitExceeded", "no such table", "exit code 7")
			expectExitCode(t, out, "Job/report", 7)
		})
	}
}

func TestFailedJobRunsAgainAndACompletedOneDoesNot(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Job("good"), harness.Job("bad").Does("exit 1"))
	deploy(h).Fails()
	h.Await("Job/good", `.status.conditions[?(@.type=="Complete")].status`, "True")
	before := h.Snapshot(selector)
	deploy(h).Fails()
	before.Changed("replaced Job/bad")
}
