package rollout_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/simnode/script"
)

func TestReloadDuringARolloutIsFollowed(t *testing.T) {
	t.Parallel()
	for name, patch := range map[string]string{
		"annotation": "{metadata: {annotations: {example.test/config-hash: '1'}}}",
		"variable":   "{spec: {containers: [{name: main, env: [{name: STAKATER_SETTINGS_CONFIGMAP, value: '1'}]}]}}",
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			write(h, slowWeb())
			running := startDeploy(h).WaitFor(webIsAwaited)
			awaitPod(h, "app=web", ".status.phase", "Running")
			h.Kubectl("patch", "deployment/web", "-p", "spec: {template: "+patch+"}").Succeeds()
			h.Eventually("the second pod", func() bool { return len(h.Names("Pod", "app=web")) == 2 })
			for _, pod := range h.Names("Pod", "app=web") {
				h.Kubectl("annotate", "pod", pod, script.ReleaseAnnotation+"=true") // The old one may have gone by now.
			}
			running.Wait().Succeeds()
			h.Expect("Deployment/web", ".status.observedGeneration", "2")
		})
	}
}

func TestOverwrittenPodAnnotationIsNoReload(t *testing.T) {
	h := harness.New(t)
	const revision = "spec: {template: {metadata: {annotations: {example.test/revision: "
	write(h, slowWeb().Merge(revision+"new}}}}"))
	running := startDeploy(h).WaitFor(webIsAwaited)
	h.Patch("Deployment/web", revision+"old}}}}")
	expect(t, running.Wait().Fails(), "Deployment/web", result.Failed, "someone else changed")
}
