package node_test

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestLogOptions(t *testing.T) {
	h := start(t, task("count 3; sleep 1100ms; log last; exit 0"))
	h.Await(pod, phase, "Succeeded")
	expectLog(t, h, corev1.PodLogOptions{}, "1\n2\n3\nlast\n")
	expectLog(t, h, corev1.PodLogOptions{Follow: true, TailLines: new(int64(2))}, "3\nlast\n")
	expectLog(t, h, corev1.PodLogOptions{LimitBytes: new(int64(3))}, "1\n2")
	h.Kubectl("logs", "p", "--previous").Fails(`previous terminated container "main" in pod "p" not found`)

	stamp, text, _ := strings.Cut(h.Logs("p", corev1.PodLogOptions{Timestamps: true, TailLines: new(int64(1))}), " ")
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil || text != "last\n" {
		t.Fatalf("the stamped line is %q and %q: %v", stamp, text, err)
	}
	expectLog(t, h, corev1.PodLogOptions{SinceTime: &metav1.Time{Time: at}}, "last\n")
	expectLog(t, h, corev1.PodLogOptions{SinceTime: &metav1.Time{Time: at.Add(time.Second)}}, "")
}

func TestFollowedLogEndsWithItsContainer(t *testing.T) {
	h := start(t, task("log before; hold; log after; exit 0"))
	h.Await(pod, phase, "Running")
	stream, err := h.Client.CoreV1().Pods(h.Namespace).GetLogs("p", &corev1.PodLogOptions{Follow: true}).Stream(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = stream.Close() }()
	lines := bufio.NewReader(stream)
	if line, err := lines.ReadString('\n'); line != "before\n" {
		t.Fatalf("the first line is %q: %v", line, err)
	}
	h.Release("p")
	if rest, err := io.ReadAll(lines); string(rest) != "after\n" || err != nil {
		t.Errorf("the rest is %q: %v", rest, err)
	}
}

func TestEachContainerHasItsOwnLog(t *testing.T) {
	h := start(t, task("log one; exit 0").Container("other", `log "two;\x1b[31m"; exit 0`))
	h.Await(pod, phase, "Succeeded")
	expectLog(t, h, corev1.PodLogOptions{Container: "main"}, "one\n")
	expectLog(t, h, corev1.PodLogOptions{Container: "other"}, "two;\x1b[31m\n")
}

func TestLogsQuoteArgumentsAndVariables(t *testing.T) {
	h := start(t, harness.Secret("api", "token=hunter2"),
		task("log it's ${TOKEN} in ${MODE} for ${args}; exit 0").SecretEnv("TOKEN", "api", "token").Env("MODE=test").
			Merge(`spec: {containers: [{name: main, args: [migrate, "--$(MODE)"]}]}`))
	h.Await(pod, phase, "Succeeded")
	expectLog(t, h, corev1.PodLogOptions{}, "it's hunter2 in test for migrate --test\n")
}
