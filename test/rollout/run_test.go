package rollout_test

import (
	"bytes"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func console(script string) *harness.Manifest { return harness.PodTemplate("console").Does(script) }

func startRun(h *harness.H, flags ...string) *harness.Process {
	return h.Start("run", append([]string{"--template", "console", "-o", "json"}, flags...)...)
}

func run(h *harness.H, flags ...string) *harness.Output { return startRun(h, flags...).Wait() }

// podOf names the Pod that a run made.
func podOf(out *harness.Output) string { return out.Result().Resources[0].String() }

func TestRunStreamsEachLineOnceThoughTheStreamBreaks(t *testing.T) {
	h := harness.New(t)
	h.Create(console("count 500; hold; log finished; exit 0"))
	faulty, requests := h.WithProxy(nil)
	running := startRun(faulty).WaitFor("| 500")
	if requests.CutStreams() == 0 {
		t.Fatal("no stream was open")
	}
	pod := awaitPod(h, "", ".status.phase", "Running")
	release(h, pod)
	out := running.Wait().Succeeds().Did(result.Created, pod)
	expectSame(t, "log", streamedLogs(out, "console-"), append(numbers(1, 500), "finished")...)
	expectExitCode(t, out, pod, 0)
	h.Expect(pod, ".status.phase", "Succeeded")
}

func TestRunReportsTheExitCodeAndRunsOnce(t *testing.T) {
	h := harness.New(t)
	h.Create(console("log no such user; exit 42").RestartPolicy(corev1.RestartPolicyAlways))
	out := run(h).Fails("restartPolicy is Always")
	expect(t, out, podOf(out), result.Failed, "exit code 42", "no such user")
	expectExitCode(t, out, podOf(out), 42)
	expectSame(t, "log", streamedLogs(out, "console-"), "no such user")
	out.Matches(`\| no such user\n +failed +Pod/`)
	h.Expect(podOf(out), ".spec.restartPolicy", "Never")
}

func TestRunTakesACommandArgumentsAndVariables(t *testing.T) {
	h := harness.New(t)
	h.Create(console("log ${args} ${MODE} ${KEPT} ${EXTRA}; exit 0").Env("MODE=slow", "KEPT=kept").Container("helper", "exit 0"))
	out := run(h, "--arguments", "-a  /", "--env-vars", "MODE=fast,EXTRA=a=b").Succeeds("/task-runner | -a / fast kept a=b")
	h.Expect(podOf(out), ".spec.containers[1].env", "")

	const words = ".spec.containers[0]['command','args']"
	h.Expect(podOf(run(h, "--command", "echo", "hello", "--arguments", "to you").Succeeds()), words, `["echo","hello"] ["to","you"]`)
	h.Expect(podOf(run(h, "--", "sh", "-c", "echo --no-prune -f a b").Succeeds()), words, `["sh"] ["-c","echo --no-prune -f a b"]`)
}

func TestRunThatTimesOutLeavesItsPod(t *testing.T) {
	h := harness.New(t)
	h.Create(console("hold; exit 0"))
	out := run(h, "--global-timeout", "8s").TimesOut()
	expect(t, out, podOf(out), result.TimedOut, "it was left running")
	h.Present(podOf(out))
}

func TestRunFailsWhenItsPodIsDeleted(t *testing.T) {
	h := harness.New(t)
	h.Create(console("log working; hold; exit 0"))
	running := startRun(h).WaitFor("| working")
	pod := awaitPod(h, "", ".status.phase", "Running")
	h.Delete(pod)
	expect(t, running.Wait().Fails(), pod, result.Failed, "deleted")
}

func TestRunRefusals(t *testing.T) {
	h := harness.New(t)
	h.Create(console("exit 0"), harness.PodTemplate("pair").Container("other", "exit 0").
		Pod(func(spec *corev1.PodSpec) { spec.Containers[0].Name = "first" }))
	run(h, "--env-vars", "hunter2").Fails("not NAME=VALUE").Lacks("hunter2")
	run(h, "--command", "ls", "--", "ls").Fails("give the command in one way")
	h.Run("run").Fails("--template")
	h.Run("run", "--template", "absent").Fails("PodTemplate/absent", "not found")
	h.Run("run", "-f", "pair").Fails("PodTemplate/pair", "none named task-runner")
	expectSame(t, "pods", h.Names("Pod", ""))

	podQuota(h, "0")
	run(h).Fails("could not be created", "exceeded quota")
}

func TestRunMasksTheSecretsOfItsPod(t *testing.T) {
	h := harness.New(t)
	const token = "s3cr3t-token-value"
	h.Create(harness.Secret("api", "token="+token), console("log using ${TOKEN}; exit 1").SecretEnv("TOKEN", "api", "token"))
	run(h).Fails("| using ").Lacks(token)

	narrow := h.WithRules(harness.Allow("", "podtemplates", "pods", "pods/log"))
	run(narrow).Fails("warning: the output of Pod/", "the values of Secret/api could not be read").Lacks(token)
}

func TestRunReplacesInvalidUTF8(t *testing.T) {
	h := harness.New(t)
	h.Create(console("log caf? au lait; exit 0"))
	garbled, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
		if r.Subresource != "log" {
			return nil
		}
		return proxy.Rewrite(func(line []byte) []byte { return bytes.ReplaceAll(line, []byte("?"), []byte{0xe9}) })
	})
	expectSame(t, "log", streamedLogs(run(garbled).Succeeds(), "console-"), "caf\ufffd au lait")
}

func TestRunsPodJoinsTheStackAndIsPrunedOnlyOnceItHasFinished(t *testing.T) {
	h := harness.New(t)
	write(h, console("hold; exit 0"))
	deploy(h).Succeeds()
	pod := podOf(run(h, "--no-verify-result").Succeeds("not awaited"))
	h.Expect(pod, ".metadata.annotations.kdeploy/stack", selector)

	deploy(h).Succeeds().Did(result.Pruned)
	h.Await(pod, ".status.phase", "Running")
	deploy(h).Succeeds().Did(result.Pruned)
	h.Present(pod)

	release(h, pod)
	h.Await(pod, ".status.phase", "Succeeded")
	deploy(h).Succeeds().Did(result.Pruned, pod)
	h.Absent(pod)
}
