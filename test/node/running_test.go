package node_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestUnscriptedPodRunsUntilDeleted(t *testing.T) {
	h := start(t, server(""))
	h.Await(pod, ready+".status", "True")
	h.Expect(pod, phase, "Running")
	h.Expect(pod, ".status.conditions[*].status", "True True True True True")
	h.Expect(pod, first+"['ready','started','restartCount','image']", "true true 0 docker.io/library/busybox:latest")
	if h.Field(pod, ".status.podIP") == "" {
		t.Error("the pod has no address")
	}
	awaitEvent(t, h, "Normal", "Started", "Started container main")

	h.Delete(pod)
	h.Kubectl("wait", "--for=delete", pod, "--timeout=2m").Succeeds()
}

func TestWorkloadsBecomeAvailable(t *testing.T) {
	h := start(t, harness.Deployment("web").Replicas(2), harness.Service("web"), harness.StatefulSet("db"),
		harness.DaemonSet("agent"), harness.Job("once"), harness.CronJob("rare"), harness.PodTemplate("runner"))
	h.Await("Deployment/web", ".status.availableReplicas", "2")
	h.Await("StatefulSet/db", ".status.readyReplicas", "1")
	h.Await("Job/once", `.status.conditions[?(@.type=="Complete")].status`, "True")
	h.Eventually("the DaemonSet's pods", func() bool { return h.Field("DaemonSet/agent", ".status.numberAvailable") != "" })
	h.Kubectl("wait", "endpoints/web", "--for=jsonpath={.subsets[0].addresses[1].ip}", "--timeout=2m").Succeeds()
}

func TestPVCBindsForItsFirstPod(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.PVC("data", h.StorageClass(storagev1.VolumeBindingWaitForFirstConsumer, 1)))
	h.Expect("PersistentVolumeClaim/data", phase, "Pending")
	h.Create(task("exit 0").Mounts("PersistentVolumeClaim/data"))
	h.Await(pod, phase, "Succeeded")
	h.Expect("PersistentVolumeClaim/data", phase, "Bound")
}

func TestReadyLate(t *testing.T) {
	h := start(t, server("unready; hold; ready"))
	h.Await(pod, first+".started", "true")
	awaitEvent(t, h, "Warning", "Unhealthy", "Readiness probe failed:")
	h.Expect(pod, phase, "Running")
	h.Expect(pod, ready+"['status','reason','message']", "False ContainersNotReady containers with unready status: [main]")

	h.Release("p")
	h.Await(pod, ready+".status", "True")
}

func TestContainerExitStates(t *testing.T) {
	for behaviour, want := range map[string]struct{ phase, ending, readiness string }{
		"sleep 100ms; exit 0": {"Succeeded", "0 Completed", "False PodCompleted"},
		"exit 3":              {"Failed", "3 Error", "False PodFailed"},
		"sleep 1s; oom":       {"Failed", "137 OOMKilled", "False PodFailed"},
		"fail-start":          {"Failed", "128 StartError", "False PodFailed"},
	} {
		t.Run(behaviour, func(t *testing.T) {
			h := start(t, task(behaviour))
			h.Await(pod, phase, want.phase)
			h.Expect(pod, ended+"['exitCode','reason']", want.ending)
			h.Expect(pod, ready+"['status','reason']", want.readiness)
		})
	}
}

func TestActiveDeadline(t *testing.T) {
	h := start(t, task("").Merge("spec: {activeDeadlineSeconds: 1}"))
	h.Await(pod, ".status['phase','reason']", "Failed DeadlineExceeded")
}

func TestInitContainersRunFirst(t *testing.T) {
	h := start(t, server("").Init("setup", "log preparing; hold"))
	h.Await(pod, init0+".started", "true")
	h.Expect(pod, phase, "Pending")
	h.Expect(pod, waiting+".reason", "PodInitializing")
	h.Expect(pod, `.status.conditions[?(@.type=="Initialized")].message`, "containers with incomplete status: [setup]")

	h.Release("p")
	h.Await(pod, ready+".status", "True")
	h.Expect(pod, init0+".state.terminated.reason", "Completed")
	h.Expect(pod, init0+".ready", "true")
	expectLog(t, h, corev1.PodLogOptions{Container: "setup"}, "preparing\n")
}

func TestFailedInitContainerFailsATask(t *testing.T) {
	h := start(t, task("exit 0").Init("setup", "exit 2"))
	h.Await(pod, phase, "Failed")
	h.Expect(pod, init0+".state.terminated.exitCode", "2")
	h.Expect(pod, waiting+".reason", "PodInitializing")
}

func TestSidecarEndsWithItsTask(t *testing.T) {
	h := start(t, task("hold; exit 0").Sidecar("helper", ""))
	h.Await(pod, ready+".status", "True")
	h.Expect(pod, init0+"['started','ready']", "true true")
	h.Release("p")
	h.Await(pod, phase, "Succeeded")
}
