// Package stacks_test tests the commands that work on a deployed stack (diff, list, status, logs,
// sleep, wake, label, destroy and gc), and the Lease that holds its lock and record.
package stacks_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	recordKey           = "kdeploy/record"
	stackAnnotationPath = ".metadata.annotations.kdeploy/stack"
	holderPath          = ".spec.holderIdentity"
	shared              = "kdeploy/lifecycle=shared"
)

var files atomic.Int64

// stackOf writes manifests, with the selector's labels, to a new file. It returns the arguments that deploy them.
func stackOf(h *harness.H, selector string, manifests ...*harness.Manifest) []string {
	file := "stack-" + strconv.FormatInt(files.Add(1), 10) + ".yaml"
	h.Write(file, harness.Labelled(selector, manifests...)...)
	return []string{"-f", file, "-l", selector}
}

func with(args []string, more ...string) []string { return slices.Concat(args, more) }

func inJSON(args ...string) []string { return with(args, "-o", "json") }

func deploy(h *harness.H, selector string, manifests ...*harness.Manifest) {
	h.Run("deploy", stackOf(h, selector, manifests...)...).Succeeds()
}

// deployOne deploys a stack of one ConfigMap.
func deployOne(h *harness.H, selector, name string, flags ...string) {
	h.Run("deploy", with(stackOf(h, selector, harness.ConfigMap(name)), flags...)...).Succeeds()
}

func destroy(h *harness.H, selector string, flags ...string) *harness.Output {
	return h.Run("destroy", with(inJSON("-l", selector, "--yes"), flags...)...)
}

func kubectlApply(h *harness.H, selector string, manifests ...*harness.Manifest) {
	h.Kubectl("apply", "-f", stackOf(h, selector, manifests...)[1]).Succeeds()
}

func leaseOf(selector string) string { return "Lease/" + lease.ID{Selector: selector}.Name() }

func recordOf(t *testing.T, h *harness.H, selector string) (record lease.Record) {
	t.Helper()
	check.NoError(t, json.Unmarshal([]byte(h.Get(leaseOf(selector)).GetAnnotations()[recordKey]), &record))
	return record
}

func storeRecord(h *harness.H, selector, text string) {
	h.Patch(leaseOf(selector), `{"metadata": {"annotations": {"`+recordKey+`": `+strconv.Quote(text)+`}}}`)
}

// backdate moves a stack's last deploy, and its expiry with it, into the past.
func backdate(t *testing.T, h *harness.H, selector string, by time.Duration) {
	t.Helper()
	record := recordOf(t, h, selector)
	record.Renew(record.Time.Add(-by), nil)
	text, err := json.Marshal(record)
	check.NoError(t, err)
	storeRecord(h, selector, string(text))
}

func selectors(stacks []result.Stack) (all []string) {
	for _, each := range stacks {
		all = append(all, each.Selector)
	}
	return all
}

func listed(h *harness.H, flags ...string) []result.Stack {
	return h.Run("list", inJSON(flags...)...).Succeeds().Result().Stacks
}

// paused is a command that is held at one of its requests.
type paused struct {
	*harness.Process
	proxy  *proxy.Proxy
	resume func()
}

// pauseAt starts a command, and returns once it has sent a request that matches. Those are held until resume.
func pauseAt(h *harness.H, matches func(proxy.Request) bool, verb string, args ...string) paused {
	release := make(chan struct{})
	through, p := h.WithProxy(proxy.When(matches, proxy.Block(release)))
	process := through.Start(verb, args...)
	h.Eventually(verb+" to reach its pause", func() bool { return len(p.Requests(matches)) > 0 || !process.Running() })
	if len(p.Requests(matches)) == 0 {
		process.WaitFor("(it ended before the request that was to be held)") // never printed: fails the test with the output
	}
	return paused{process, p, sync.OnceFunc(func() { close(release) })}
}

func writeTo(resource string) func(proxy.Request) bool {
	return func(r proxy.Request) bool { return r.IsWrite() && r.Resource == resource }
}

func writeOf(name string) func(proxy.Request) bool {
	return func(r proxy.Request) bool { return r.IsWrite() && r.ObjectName() == name }
}
