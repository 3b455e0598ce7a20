package rollout_test

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

// withOldCrashes lists pods as backing off, since a scripted container cannot crash on a Secret's value.
func withOldCrashes(t *testing.T, h *harness.H) (*harness.H, *proxy.Proxy) {
	return h.WithProxy(func(r proxy.Request) proxy.Action {
		if !r.IsList() || r.Resource != "pods" || r.Query.Get("labelSelector") == selector {
			return nil
		}
		return proxy.Rewrite(func(body []byte) []byte {
			var list corev1.PodList
			if err := json.Unmarshal(body, &list); err != nil {
				t.Error(err)
			}
			for _, pod := range list.Items {
				container := &pod.Status.ContainerStatuses[0]
				container.RestartCount = 5
				container.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
				container.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 3}
			}
			rewritten, err := json.Marshal(list)
			if err != nil {
				t.Error(err)
			}
			return rewritten
		})
	})
}

func TestCrashesBeforeASecretWasCorrectedAreIgnored(t *testing.T) {
	h := harness.New(t)
	web := harness.Deployment("web").SecretEnv("TOKEN", "api", "token").Does("unready; hold; ready")
	write(h, web, harness.Secret("api", "token=wrong-value"), harness.Secret("other", "key=first-value"))
	deploy(h, "--no-verify-result").Succeeds()
	awaitPod(h, "app=web", ".status.phase", "Running")
	crashing, _ := withOldCrashes(t, h)

	write(h, web, harness.Secret("api", "token=wrong-value"), harness.Secret("other", "key=second-value"))
	expect(t, deploy(crashing).Fails(), "Deployment/web", result.Failed, "crash loop")

	write(h, web, harness.Secret("api", "token=right-value"), harness.Secret("other", "key=second-value"))
	crashing, p := withOldCrashes(t, h)
	running := startDeploy(crashing).WaitFor("1 of 1 replicas updated")
	h.Eventually("the crashes to have been listed", func() bool {
		return len(p.Requests(func(r proxy.Request) bool { return r.IsWatch() && r.Resource == "pods" })) > 0
	})
	releaseApp(h, "web")
	running.Wait().Succeeds().Did(result.Configured, "Secret/api")
	h.Expect("Deployment/web", ".status.availableReplicas", "1")
}

func TestCrashesAfterAChangedSecretStillFail(t *testing.T) {
	h := harness.New(t)
	web := harness.Deployment("web").SecretEnv("TOKEN", "api", "token").Does("unready; exit 3")
	write(h, web, harness.Secret("api", "token=wrong-value"))
	expect(t, deploy(h).Fails(), "Deployment/web", result.Failed, "crash loop")
	restarts := func() int32 {
		return harness.Typed[corev1.Pod](h, "Pod/"+h.Names("Pod", "app=web")[0]).Status.ContainerStatuses[0].RestartCount
	}
	before := restarts()

	write(h, web, harness.Secret("api", "token=still-wrong"))
	expect(t, deploy(h).Fails(), "Deployment/web", result.Failed, "crash loop")
	if after := restarts(); after < before+2 {
		t.Fatalf("it failed after %d more restarts, want at least 2", after-before)
	}
}
