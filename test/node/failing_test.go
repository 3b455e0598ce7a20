package node_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestCrashLoop(t *testing.T) {
	h := start(t, server("log boom; exit 3"))
	h.Await(pod, waiting+".reason", "CrashLoopBackOff")
	h.Expect(pod, phase, "Running")
	h.Expect(pod, first+".lastState.terminated['exitCode','reason']", "3 Error")
	awaitEvent(t, h, "Warning", "BackOff", "Back-off restarting failed container main in pod p_")
	h.Eventually("the crashed run's log", func() bool { return h.Logs("p", corev1.PodLogOptions{Previous: true}) == "boom\n" })

	// Between back-off periods the container shows as terminated, and the run before has lost its log.
	h.Await(pod, first+"['state','lastState'].terminated.exitCode", "3 3")
	h.Eventually("the earlier run's log to be gone", func() bool {
		return strings.HasPrefix(h.Logs("p", corev1.PodLogOptions{Previous: true}), "unable to retrieve container logs for ")
	})
}

func TestCrashingInitContainer(t *testing.T) {
	h := start(t, server("").Init("setup", "exit 2"))
	h.Await(pod, init0+".state.waiting.reason", "CrashLoopBackOff")
	h.Expect(pod, phase, "Pending")
	h.Expect(pod, waiting+".reason", "PodInitializing")
}

func TestCrashOnce(t *testing.T) {
	h := start(t, server("log starting; crash-once; log serving"))
	h.Await(pod, first+"['restartCount','ready']", "1 true")
	h.Expect(pod, first+".lastState.terminated.exitCode", "1")
	expectLog(t, h, corev1.PodLogOptions{Previous: true}, "starting\n")
	h.Eventually("the second run's log", func() bool { return h.Logs("p", corev1.PodLogOptions{}) == "starting\nserving\n" })
}

func TestOnFailureRestartsUntilSuccess(t *testing.T) {
	h := start(t, task("crash-once; exit 0").RestartPolicy(corev1.RestartPolicyOnFailure))
	h.Await(pod, phase, "Succeeded")
	h.Expect(pod, first+".restartCount", "1")
}

func TestServerThatCannotStart(t *testing.T) {
	h := start(t, server("fail-start"))
	h.Await(pod, waiting+".reason", "RunContainerError")
	h.Expect(pod, first+".lastState.terminated['exitCode','reason']", "128 StartError")
	h.Await(pod, waiting+".reason", "CrashLoopBackOff")
}

func TestImageThatCannotBePulled(t *testing.T) {
	h := start(t, server("").Image(harness.MissingImage))
	h.Await(pod, waiting+".reason", "ErrImagePull")
	h.Await(pod, waiting+".reason", "ImagePullBackOff")
	h.Expect(pod, phase, "Pending")
	awaitEvent(t, h, "Warning", "Failed", `Failed to pull image "`+harness.MissingImage)
	awaitEvent(t, h, "Normal", "BackOff", "Back-off pulling image")
}

func TestInvalidImageName(t *testing.T) {
	h := start(t, server("").Image("Not An Image"))
	h.Await(pod, waiting+".reason", "InvalidImageName")
	awaitEvent(t, h, "Warning", "InspectFailed", `Failed to apply default image tag "Not An Image"`)
}

func TestMissingImageThatMayNotBePulled(t *testing.T) {
	h := start(t, server("fail-pull").Merge("spec: {containers: [{name: main, imagePullPolicy: Never}]}"))
	h.Await(pod, waiting+".reason", "ErrImageNeverPull")
}

func TestMissingConfigMapUntilItAppears(t *testing.T) {
	h := start(t, task("log ${MODE}; exit 0").ConfigEnv("settings"))
	h.Await(pod, waiting+"['reason','message']", `CreateContainerConfigError configmap "settings" not found`)
	h.Kubectl("logs", "p").Fails(`container "main" in pod "p" is waiting to start: CreateContainerConfigError`)

	h.Create(harness.ConfigMap("settings", "MODE=fast"))
	h.Await(pod, phase, "Succeeded")
	expectLog(t, h, corev1.PodLogOptions{}, "fast\n")
}

func TestMissingSecretThenKey(t *testing.T) {
	h := start(t, server("").SecretEnv("TOKEN", "api", "token"))
	h.Await(pod, waiting+"['reason','message']", `CreateContainerConfigError secret "api" not found`)
	h.Create(harness.Secret("api", "other=x"))
	h.Await(pod, waiting+".message", "couldn't find key token in Secret "+h.Namespace+"/api")
}

func TestMissingVolumeUntilItAppears(t *testing.T) {
	h := start(t, server("").Mounts("Secret/tls"))
	awaitEvent(t, h, "Warning", "FailedMount", `MountVolume.SetUp failed for volume "tls" : secret "tls" not found`)
	h.Await(pod, waiting+".reason", "ContainerCreating")
	h.Expect(pod, ".status.podIP", "")

	h.Create(harness.Secret("tls"))
	h.Await(pod, ready+".status", "True")
}
