// Package rollout_test checks that kdeploy reports correctly whether a rollout, a task or a restart worked.
package rollout_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	selector = "branch=a"
	// shortTimeout is a limit for what is already stuck when the wait begins.
	shortTimeout = "kdeploy/timeout-override=5s"
	neverReady   = "log warming up; unready"
)

// write makes the manifests the stack's only templates.
func write(h *harness.H, manifests ...*harness.Manifest) {
	h.Write("app/stack.yaml", harness.Labelled(selector, manifests...)...)
}

func startDeploy(h *harness.H, flags ...string) *harness.Process {
	return h.Start("deploy", append([]string{"-f", "app", "-l", selector, "-o", "json"}, flags...)...)
}

func deploy(h *harness.H, flags ...string) *harness.Output { return startDeploy(h, flags...).Wait() }

// deployAsText is deploy as a person sees it.
func deployAsText(h *harness.H) *harness.Output {
	return h.Run("deploy", "-f", "app", "-l", selector)
}

// expect checks an object's status in a JSON result, and that each text is among what is said of it.
func expect(t *testing.T, out *harness.Output, ref string, status result.Status, texts ...string) {
	t.Helper()
	resource := out.Resource(ref)
	if resource.Status != status {
		t.Fatalf("%s is %q, want %q\n%s", ref, resource.Status, status, out)
	}
	said := strings.Join(slices.Concat([]string{resource.Message}, resource.Notes, resource.Events, logLines(resource)), "\n")
	for _, text := range texts {
		if !strings.Contains(said, text) {
			t.Fatalf("the result for %s lacks %q\n%s", ref, text, out)
		}
	}
}

func expectExitCode(t *testing.T, out *harness.Output, ref string, want int32) {
	t.Helper()
	if got := out.Resource(ref).ExitCode; got == nil || *got != want {
		t.Fatalf("%s should have exit code %d\n%s", ref, want, out)
	}
}

func logLines(resource result.Resource) (lines []string) {
	for _, log := range resource.Logs {
		lines = append(lines, log.Lines...)
	}
	return lines
}

// streamedLogs lists the lines of output that were passed on from sources whose name starts with prefix.
func streamedLogs(out *harness.Output, prefix string) (lines []string) {
	for line := range strings.Lines(out.Stderr) {
		if source, text, found := strings.Cut(line, " | "); found && strings.HasPrefix(source, "  "+prefix) {
			lines = append(lines, strings.TrimSuffix(text, "\n"))
		}
	}
	return lines
}

func expectSame(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	check.Equal(t, what, got, want)
}

// podUIDs identifies a workload's pods, even those that keep their names when replaced.
func podUIDs(h *harness.H, app string) (uids []string) {
	for _, pod := range h.List("Pod", "app="+app) {
		uids = append(uids, string(pod.GetUID()))
	}
	return uids
}

// awaitPod returns, as "Pod/name", a pod with these labels once one has a field with this value.
func awaitPod(h *harness.H, labels, path, want string) (ref string) {
	h.Eventually("a pod "+labels+" with "+path+" = "+want, func() bool {
		return slices.ContainsFunc(h.Names("Pod", labels), func(name string) bool {
			ref = "Pod/" + name
			return h.Field(ref, path) == want
		})
	})
	return ref
}

// awaitLog returns once a workload's pod runs and has written something.
func awaitLog(h *harness.H, app string) {
	pod := strings.TrimPrefix(awaitPod(h, "app="+app, ".status.phase", "Running"), "Pod/")
	h.Eventually("output from "+pod, func() bool { return h.Logs(pod, corev1.PodLogOptions{}) != "" })
}

// awaitEvent returns once the namespace has an event with this reason.
func awaitEvent(h *harness.H, reason string) {
	h.Eventually("an event "+reason, func() bool {
		for _, event := range h.List("Event", "") {
			if event.Object["reason"] == reason {
				return true
			}
		}
		return false
	})
}

func uid(h *harness.H, ref string) string { return string(h.Get(ref).GetUID()) }

// unschedulable keeps a workload's pods off every node.
func unschedulable(manifest *harness.Manifest) *harness.Manifest {
	return manifest.Pod(func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{"kdeploy.test/no-node": "has-this"} })
}

// podQuota limits the namespace's pods, and returns once that is in effect.
func podQuota(h *harness.H, pods string) {
	h.Create(harness.Object("v1", "ResourceQuota", "pods").Merge("spec: {hard: {pods: '" + pods + "'}}"))
	h.Await("ResourceQuota/pods", ".status.used.pods", "0")
}
