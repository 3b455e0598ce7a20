// Package node_test checks what a node reports. Passing both on the simulated node and, through
// make e2e, on a real one is what shows that the two agree.
package node_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	pod     = "Pod/p"
	phase   = ".status.phase"
	first   = ".status.containerStatuses[0]"
	init0   = ".status.initContainerStatuses[0]"
	waiting = first + ".state.waiting"
	ended   = first + ".state.terminated"
	ready   = `.status.conditions[?(@.type=="Ready")]`
)

func task(behaviour string) *harness.Manifest { return harness.Task("p").Does(behaviour) }

func server(behaviour string) *harness.Manifest {
	return task(behaviour).RestartPolicy(corev1.RestartPolicyAlways)
}

func start(t *testing.T, manifests ...*harness.Manifest) *harness.H {
	t.Helper()
	h := harness.New(t)
	h.Create(manifests...)
	return h
}

func awaitEvent(t *testing.T, h *harness.H, kind, reason, messagePrefix string) {
	t.Helper()
	h.Eventually("a "+reason+" event: "+messagePrefix, func() bool {
		events, err := h.Client.CoreV1().Events(h.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=p"})
		if err != nil {
			t.Fatal(err)
		}
		return slices.ContainsFunc(events.Items, func(e corev1.Event) bool {
			return e.Type == kind && e.Reason == reason && strings.HasPrefix(e.Message, messagePrefix)
		})
	})
}

func expectLog(t *testing.T, h *harness.H, options corev1.PodLogOptions, want string) {
	t.Helper()
	if got := h.Logs("p", options); got != want {
		t.Errorf("the log for %s is %q, want %q", options.String(), got, want)
	}
}
