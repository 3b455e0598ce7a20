// Package rollouttest connects a Watcher to a test's cluster, and records what it reports.
package rollouttest

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

// Watcher reaches the cluster as h's programs would, through its proxy or under its role.
func Watcher(t *testing.T, h *harness.H) (rollout.Watcher, *Record) {
	t.Helper()
	config, err := clientcmd.NewDefaultClientConfig(*h.ReadKubeconfig(), nil).ClientConfig()
	if err != nil {
		t.Fatal(err)
	}
	client, err := cluster.Connect(cluster.Options{Config: config, Namespace: h.Namespace})
	if err != nil {
		t.Fatal(err)
	}
	record := &Record{}
	return rollout.Watcher{Cluster: client, Progress: record}, record
}

// Record is a result.Progress that keeps what it hears, as lines.
type Record struct {
	mu    sync.Mutex
	lines []string
}

func (r *Record) add(words ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, strings.Join(words, " "))
}

// Lines returns the rest of each line that starts with prefix.
func (r *Record) Lines(prefix string) (found []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, line := range r.lines {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			found = append(found, rest)
		}
	}
	return found
}

// Heard returns a test for whether any line holds text.
func (r *Record) Heard(text string) func() bool {
	return func() bool {
		return slices.ContainsFunc(r.Lines(""), func(line string) bool { return strings.Contains(line, text) })
	}
}

// Phase records "phase PHASE".
func (r *Record) Phase(phase result.Phase) { r.add("phase", string(phase)) }

// Note records "note MESSAGE".
func (r *Record) Note(message string) { r.add("note", message) }

// Warn records "warn MESSAGE".
func (r *Record) Warn(message string) { r.add("warn", message) }

// Acted records "ACTION Kind/name".
func (r *Record) Acted(object result.Ref, action result.Action) {
	r.add(string(action), object.String())
}

// Judged records "STATUS Kind/name MESSAGE".
func (r *Record) Judged(object result.Ref, health result.Health) {
	r.add(string(health.Status), object.String(), health.Message)
}

// Logged records "log LINE".
func (r *Record) Logged(_, line string) { r.add("log", line) }
