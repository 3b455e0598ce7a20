package simnode_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

// These are the behaviours that a real node cannot be made to show. The rest are in test/node.
func TestMain(m *testing.M) { harness.Main(m) }

func TestOneFailedPull(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.Task("p").Does("fail-pull-once; exit 0"))
	h.Await("Pod/p", ".status.phase", "Succeeded")
	h.Eventually("the failed pull's event", func() bool {
		return h.Kubectl("get", "events", "--field-selector=reason=Failed", "-o=name").Succeeds().Stdout != ""
	})
}

func TestCommandIsQuotedAndNeverRun(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.Task("p").Does("log ${command} / ${args}; exit 0").
		Merge("spec: {containers: [{name: main, command: [sh, -c], args: [exit 9]}]}"))
	h.Await("Pod/p", ".status.phase", "Succeeded")
	if got := h.Logs("p", corev1.PodLogOptions{}); got != "sh -c / exit 9\n" {
		t.Errorf("the log is %q", got)
	}
}

func TestBadScriptIsReported(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.Task("p").Annotations("sim.kdeploy.test/main=dance"))
	h.Await("Pod/p", ".status.containerStatuses[0].state.waiting.message", `script step "dance": no such verb`)
}

func TestEvictedPodStaysEvictedAndIsReplaced(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.Deployment("web"))
	h.Await("Deployment/web", ".status.availableReplicas", "1")
	evicted := "Pod/" + h.Names("Pod", "app=web")[0]
	h.Patch(evicted, "status: {phase: Failed, reason: Evicted}", "status")
	h.Eventually("a second pod", func() bool { return len(h.Names("Pod", "app=web")) == 2 })
	h.Await("Deployment/web", ".status.availableReplicas", "1")
	h.Expect(evicted, ".status['phase','reason']", "Failed Evicted")
}
