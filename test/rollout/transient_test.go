package rollout_test

import (
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

// readyOnRelease is a container that turns ready once its pod is released.
const readyOnRelease = "unready; hold; ready"

func release(h *harness.H, pod string) { h.Release(strings.TrimPrefix(pod, "Pod/")) }

func TestOneRestartIsTolerated(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("web").Does("crash-once"), harness.StatefulSet("db").Init("setup", "crash-once"))
	deploy(h).Succeeds()
	awaitPod(h, "app=web", ".status.containerStatuses[0].restartCount", "1")
	h.Expect("Pod/db-0", ".status.initContainerStatuses[0].restartCount", "1")
}

func TestLateSecretIsTolerated(t *testing.T) {
	t.Parallel()
	for name, workload := range map[string]*harness.Manifest{
		"variable": harness.Deployment("web").SecretEnv("TOKEN", "late", "token"),
		"volume":   harness.Deployment("web").Mounts("Secret/late"),
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			write(h, workload)
			running := startDeploy(h).WaitFor(`secret "late" not found`)
			h.Create(harness.Secret("late", "token=x"))
			expect(t, running.Wait().Succeeds(), "Deployment/web", result.Ready)
			h.Expect("Deployment/web", ".status.availableReplicas", "1")
		})
	}
}

func TestEvictionIsTolerated(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("web").Does(readyOnRelease))
	running := startDeploy(h)
	evicted := awaitPod(h, "app=web", ".status.phase", "Running")
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: strings.TrimPrefix(evicted, "Pod/")}}
	if err := h.Client.CoreV1().Pods(h.Namespace).EvictV1(t.Context(), eviction); err != nil {
		t.Fatal(err)
	}
	release(h, awaitPod(h, "app=web", ".status.phase", "Running"))
	expect(t, running.Wait().Succeeds(), "Deployment/web", result.Ready)
	h.Absent(evicted)
}

func TestFullQuotaIsToleratedWhileOldPodsLeave(t *testing.T) {
	h := harness.New(t)
	podQuota(h, "1")
	web := func() *harness.Manifest {
		return harness.Deployment("web").Merge("spec: {strategy: {rollingUpdate: {maxUnavailable: 1, maxSurge: 1}}}")
	}
	write(h, web())
	deploy(h).Succeeds()
	write(h, web().Image(harness.OtherImage))
	deploy(h).Succeeds()
	awaitPod(h, "app=web", ".spec.containers[0].image", harness.OtherImage)
}

func TestAnotherWorkloadsPodsAreNotChecked(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.Deployment("other").Labels(selector).PodLabels(selector, "tier=web").Image("Not An Image"))
	awaitPod(h, "app=other", ".status.containerStatuses[0].state.waiting.reason", "InvalidImageName")
	write(h, harness.Deployment("web").PodLabels("tier=web").Merge("spec: {selector: {matchLabels: {app: null, tier: web}}}"))
	expect(t, deploy(h).Succeeds().Lacks("InvalidImageName"), "Deployment/web", result.Ready)
}
