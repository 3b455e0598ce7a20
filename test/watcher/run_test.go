package watcher_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kdeploy/kdeploy/internal/command"
	"github.com/kdeploy/kdeploy/internal/command/run"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func runPod(t *testing.T, watcher rollout.Watcher, opts run.Options) ([]result.Resource, error) {
	var res result.Result
	err := run.Run(t.Context(), command.Env{Cluster: watcher.Cluster, Progress: watcher.Progress, Watcher: watcher}, opts, &res)
	return res.Resources, err
}

const stackAnnotation = stack.MarkKey + "=branch=a"

func TestRunsOnceAndReportsTheExitCode(t *testing.T) {
	var first sync.Once
	h, _ := harness.New(t).WithProxy(func(r proxy.Request) (action proxy.Action) {
		if r.IsWrite() {
			first.Do(func() { action = proxy.ResetAfter() })
		}
		return action
	})
	h.Create(harness.PodTemplate("migrate").Annotations(stackAnnotation).Does("log one; log two; exit 4"))
	watcher, record := newWatcher(t, h)
	got, err := runPod(t, watcher, run.Options{Template: "migrate", Verify: true})
	if err != nil || got[0].Status != result.Failed || got[0].ExitCode == nil || *got[0].ExitCode != 4 {
		t.Fatalf("got %+v, %v", got, err)
	}
	check.Equal(t, "the log", record.Lines("log "), []string{"one", "two"})
	if pods := h.Names("Pod", "branch=a"); !slices.Equal(pods, []string{got[0].Name}) {
		t.Errorf("the stack's pods are %v", pods)
	}
	pod := h.Get(got[0].String())
	if selector, _ := stack.MarkOf(pod); selector != "branch=a" || pod.GetAnnotations()[stack.RunKey] != "migrate" {
		t.Errorf("its annotations are %v", pod.GetAnnotations())
	}
}

func TestStackLabelsBringNoTraffic(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.PodTemplate("console").Annotations(stackAnnotation).Does("hold"),
		harness.Service("peers").Merge(`{spec: {selector: {app: null, branch: a}, publishNotReadyAddresses: true}}`))
	watcher, record := newWatcher(t, h)
	got, err := runPod(t, watcher, run.Options{Template: "console"})
	check.NoError(t, err)
	h.Expect(got[0].String(), ".spec.readinessGates[0].conditionType", "kdeploy/receives-traffic")
	if !record.Heard("warn Service/peers")() {
		t.Errorf("no warning in %q", record.Lines(""))
	}
}

func TestRunRefusals(t *testing.T) {
	h, relay := harness.New(t).WithProxy(nil)
	h.Create(harness.PodTemplate("adoptable").Annotations(stackAnnotation),
		harness.DaemonSet("greedy").PodLabels("branch=a").Merge(`{spec: {selector: {matchLabels: {app: null, branch: a}}}}`),
		harness.Object("v1", "PodTemplate", "ambiguous").Merge(`{template: {spec: {containers: [{name: a, image: x}, {name: b, image: x}]}}}`))
	watcher, _ := newWatcher(t, h)
	for template, says := range map[string]string{"absent": "not found", "ambiguous": "task-runner", "adoptable": "DaemonSet/greedy: would adopt"} {
		if _, err := runPod(t, watcher, run.Options{Template: template}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", template, err, says)
		}
	}
	relay.ExpectNone(t, "writes", proxy.Request.IsWrite)
}
