package watcher_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

// newWatcher returns a Watcher that uses h's kubeconfig, and so its proxy or role, and a record of what the
// Watcher reports.
func newWatcher(t *testing.T, h *harness.H) (rollout.Watcher, *record) {
	t.Helper()
	config, err := clientcmd.NewDefaultClientConfig(*h.ReadKubeconfig(), nil).ClientConfig()
	check.NoError(t, err)
	client, err := cluster.Connect(cluster.Options{Config: config, Namespace: h.Namespace})
	check.NoError(t, err)
	progress := &record{}
	return rollout.Watcher{Cluster: client, Progress: progress}, progress
}

// record is a result.Progress that stores each call as a line.
type record struct {
	mu    sync.Mutex
	lines []string
}

func (r *record) add(words ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, strings.Join(words, " "))
}

// Lines returns the rest of each line that starts with prefix.
func (r *record) Lines(prefix string) (found []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, line := range r.lines {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			found = append(found, rest)
		}
	}
	return found
}

// Heard returns a condition for Eventually: that some line contains text.
func (r *record) Heard(text string) func() bool {
	return func() bool {
		return slices.ContainsFunc(r.Lines(""), func(line string) bool { return strings.Contains(line, text) })
	}
}

// Phase records "phase PHASE".
func (r *record) Phase(phase result.Phase) { r.add("phase", string(phase)) }

// Note records "note MESSAGE".
func (r *record) Note(message string) { r.add("note", message) }

// Warn records "warn MESSAGE".
func (r *record) Warn(messages ...string) {
	for _, message := range messages {
		r.add("warn", message)
	}
}

// Acted records "ACTION Kind/name".
func (r *record) Acted(object result.Ref, action result.Action) {
	r.add(string(action), object.String())
}

// Judged records "STATUS Kind/name MESSAGE".
func (r *record) Judged(object result.Ref, health result.Health) {
	r.add(string(health.Status), object.String(), health.Message)
}

// Logged records "log LINE".
func (r *record) Logged(_, line string) { r.add("log", line) }
