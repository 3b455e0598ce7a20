package task

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout/rollouttest"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestMain(m *testing.M) { harness.Main(m) }

const marked = stack.MarkKey + "=branch=a"

func TestRunsOnceAndReportsTheExitCode(t *testing.T) {
	var first sync.Once
	h, _ := harness.New(t).WithProxy(func(r proxy.Request) (action proxy.Action) {
		if r.IsWrite() {
			first.Do(func() { action = proxy.ResetAfter() })
		}
		return action
	})
	h.Create(harness.PodTemplate("migrate").Annotations(marked).Does("log one; log two; exit 4"))
	watcher, record := rollouttest.Watcher(t, h)
	got, err := Run(t.Context(), watcher, Options{Template: "migrate", Verify: true})
	if err != nil || got[0].Status != result.Failed || got[0].ExitCode == nil || *got[0].ExitCode != 4 {
		t.Fatalf("got %+v, %v", got, err)
	}
	if diff := cmp.Diff([]string{"one", "two"}, record.Lines("log ")); diff != "" {
		t.Error(diff)
	}
	if pods := h.Names("Pod", "branch=a"); !slices.Equal(pods, []string{got[0].Name}) {
		t.Errorf("the stack's pods are %v", pods)
	}
	pod := h.Get(got[0].String())
	if mark, _ := stack.MarkOf(pod); mark != "branch=a" || pod.GetAnnotations()[stack.RunKey] != "migrate" {
		t.Errorf("its annotations are %v", pod.GetAnnotations())
	}
}

func TestStackLabelsBringNoTraffic(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.PodTemplate("console").Annotations(marked).Does("hold"),
		harness.Service("peers").Merge(`{spec: {selector: {app: null, branch: a}, publishNotReadyAddresses: true}}`))
	watcher, record := rollouttest.Watcher(t, h)
	got, err := Run(t.Context(), watcher, Options{Template: "console"})
	if err != nil {
		t.Fatal(err)
	}
	h.Expect(got[0].String(), ".spec.readinessGates[0].conditionType", string(noTraffic))
	if !record.Heard("warn Service/peers")() {
		t.Errorf("no warning in %q", record.Lines(""))
	}
}

func TestRefusals(t *testing.T) {
	h, relay := harness.New(t).WithProxy(nil)
	h.Create(harness.PodTemplate("adoptable").Annotations(marked),
		harness.DaemonSet("greedy").PodLabels("branch=a").Merge(`{spec: {selector: {matchLabels: {app: null, branch: a}}}}`),
		harness.Object("v1", "PodTemplate", "ambiguous").Merge(`{template: {spec: {containers: [{name: a, image: x}, {name: b, image: x}]}}}`))
	watcher, _ := rollouttest.Watcher(t, h)
	for template, says := range map[string]string{"absent": "not found", "ambiguous": runnerName, "adoptable": "DaemonSet/greedy: would adopt"} {
		if _, err := Run(t.Context(), watcher, Options{Template: template}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", template, err, says)
		}
	}
	if writes := relay.Requests(proxy.Request.IsWrite); len(writes) > 0 {
		t.Errorf("wrote %v", writes)
	}
}

func TestPodFrom(t *testing.T) {
	var template corev1.PodTemplate
	template.Template.Name = strings.Repeat("a", 45) + "." + strings.Repeat("b", 20)
	template.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways, Containers: []corev1.Container{
		{Name: "proxy"},
		{Name: runnerName, Command: []string{"rake"}, Args: []string{"old"}, Env: []corev1.EnvVar{{Name: "A", Value: "old"}}},
	}}
	env := []corev1.EnvVar{{Name: "A", Value: "new"}, {Name: "B"}}
	pod, warnings, err := podFrom(&template, Options{Arguments: []string{"new"}, Env: env})
	if err != nil {
		t.Fatal(err)
	}
	want := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{
		{Name: "proxy"},
		{Name: runnerName, Command: []string{"rake"}, Args: []string{"new"}, Env: env},
	}}
	if diff := cmp.Diff(want, pod.Spec); diff != "" {
		t.Error(diff)
	}
	if _, marked := stack.MarkOf(pod); marked || len(warnings) != 1 || len(pod.Name) != 62 {
		t.Errorf("marked %v, warnings %q, name %s", marked, warnings, pod.Name)
	}
}
