package watcher_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/kdeploy/kdeploy/internal/command"
	"github.com/kdeploy/kdeploy/internal/command/restart"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func runRestart(t *testing.T, h *harness.H, opts restart.Options) (outcomes []string, err error) {
	watcher, _ := newWatcher(t, h)
	locker := lease.Locker{Cluster: watcher.Cluster, Progress: watcher.Progress}
	var res result.Result
	err = restart.Run(t.Context(), command.Env{Cluster: watcher.Cluster, Progress: watcher.Progress, Locker: locker, Watcher: watcher}, opts, &res)
	for _, each := range res.Resources {
		outcomes = append(outcomes, strings.TrimSpace(fmt.Sprint(each.Ref, " ", each.Action, " ", each.Status)))
	}
	return outcomes, err
}

func expectRestart(t *testing.T, h *harness.H, opts restart.Options, want ...string) {
	t.Helper()
	got, err := runRestart(t, h, opts)
	check.NoError(t, err)
	check.Equal(t, "the outcomes", got, want)
}

func annotated(name, labels string) *harness.Manifest {
	return harness.Deployment(name).Labels(labels).Annotations("shipit.shopify.io/restart=true")
}

func TestSelectorRestartsOnlyItsStack(t *testing.T) {
	h := harness.New(t)
	h.Create(
		annotated("mine", "branch=a"),
		annotated("other", "branch=b"),
		annotated("overlapping", "branch=a,team=x").Merge(`{metadata: {annotations: {kdeploy/stack: "branch=a,team=x"}}}`),
		annotated("paused", "branch=a").Merge(`{spec: {paused: true}}`),
		annotated("unwilling", "branch=a").Annotations("kdeploy/restart=false"),
		harness.Deployment("plain").Labels("branch=a"),
	)
	expectRestart(t, h, restart.Options{Selector: stack.Selector{"branch": "a"}, Verify: true},
		"Deployment/mine restarted ready", "Deployment/overlapping skipped", "Deployment/paused skipped")
	for _, name := range []string{"other", "overlapping", "paused", "unwilling", "plain"} {
		if strings.Contains(h.Field("Deployment/"+name, ".spec.template.metadata"), kube.RestartedAtKey) {
			t.Errorf("%s was restarted", name)
		}
	}
}

func TestEachRestartCountsOnce(t *testing.T) {
	var first sync.Once
	h, _ := harness.New(t).WithProxy(func(r proxy.Request) (action proxy.Action) {
		if r.IsWrite() {
			first.Do(func() { action = proxy.ResetAfter() })
		}
		return action
	})
	h.Create(harness.StatefulSet("db"))
	h.Await("StatefulSet/db", ".status.readyReplicas", "1")
	for _, generation := range []string{"2", "3"} {
		expectRestart(t, h, restart.Options{StatefulSets: []string{"db", "db"}}, "StatefulSet/db restarted")
		h.Expect("StatefulSet/db", ".metadata.generation", generation)
	}
}

func TestRestartRefusals(t *testing.T) {
	h, relay := harness.New(t).WithProxy(nil)
	h.Create(harness.Deployment("web"), annotated("paused", "branch=a").Merge(`{spec: {paused: true}}`))
	for says, opts := range map[string]restart.Options{
		"DaemonSet/web: not found":   {Deployments: []string{"web"}, DaemonSets: []string{"web"}},
		"it is paused":               {Deployments: []string{"web", "paused"}},
		"by name and by --selector":  {Deployments: []string{"web"}, Selector: stack.Selector{"branch": "a"}},
		"has the restart annotation": {Selector: stack.Selector{"branch": "b"}},
		"nothing was restarted":      {},
	} {
		if _, err := runRestart(t, h, opts); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
	relay.ExpectNone(t, "writes", proxy.Request.IsWrite)
}

func TestOnDeleteGoesOnePodAtATime(t *testing.T) {
	for behaviour, c := range map[string]struct {
		status  result.Status
		deleted []string
	}{
		"log fine": {result.Ready, []string{"db-2", "db-1", "db-0"}},
		"exit 1":   {result.Failed, []string{"db-2"}},
	} {
		t.Run(behaviour, func(t *testing.T) {
			h, relay := harness.New(t).WithProxy(nil)
			set := func() *harness.Manifest {
				return harness.StatefulSet("db").Replicas(3).Merge(`{spec: {updateStrategy: {type: OnDelete}}}`)
			}
			h.Create(set())
			h.Await("StatefulSet/db", ".status.readyReplicas", "3")
			h.Patch("StatefulSet/db", h.YAML(set().Does(behaviour)))
			expectRestart(t, h, restart.Options{StatefulSets: []string{"db"}}, "StatefulSet/db restarted "+string(c.status))

			var deleted []string
			for _, request := range relay.Requests(func(r proxy.Request) bool { return r.Method == "DELETE" }) {
				deleted = append(deleted, request.Name)
			}
			check.Equal(t, "the deleted pods", deleted, c.deleted)
		})
	}
}
