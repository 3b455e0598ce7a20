package rollout_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func numbers(from, to int) (lines []string) {
	for i := from; i <= to; i++ {
		lines = append(lines, strconv.Itoa(i))
	}
	return lines
}

func TestNeverReadyProbeTimesOutAndIsNamed(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("web").Does(neverReady).Annotations(shortTimeout))
	deploy(h, "--no-verify-result").Succeeds()
	awaitLog(h, "web")
	deployAsText(h).TimesOut("Deployment/web timed out: not ready after 5s",
		"container main has not passed its readiness probe: exec test -e /tmp/ready", "| warming up", "Result: TIMED OUT")
}

func TestUnschedulablePodShowsTheSchedulersReason(t *testing.T) {
	h := harness.New(t)
	write(h, unschedulable(harness.Deployment("web")).Annotations(shortTimeout), harness.StatefulSet("db").Mounts("PersistentVolumeClaim/absent").Annotations(shortTimeout))
	deploy(h, "--no-verify-result").Succeeds()
	for _, app := range []string{"web", "db"} {
		awaitPod(h, "app="+app, ".status.conditions[0].reason", "Unschedulable")
	}
	out := deploy(h).TimesOut()
	expect(t, out, "Deployment/web", result.TimedOut, "not scheduled", "didn't match Pod's node affinity/selector")
	expect(t, out, "StatefulSet/db", result.TimedOut, "not scheduled", `persistentvolumeclaim "absent" not found`)
}

func TestEnvironmentVariablesControlLogsAndEvents(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("web").Does("count 40; unready").Annotations(shortTimeout))
	deploy(h, "--no-verify-result").Succeeds()
	awaitLog(h, "web")
	awaitEvent(h, "Unhealthy")

	for name, test := range map[string]struct {
		variable string
		lines    []string
		events   bool
	}{
		"default":   {"UNRELATED=1", numbers(16, 40), true},
		"limit":     {"KRANE_LOG_LINE_LIMIT=3", numbers(38, 40), true},
		"no logs":   {"DISABLE_FETCHING_LOG_INFO=1", nil, true},
		"no events": {"DISABLE_FETCHING_EVENT_INFO=1", numbers(16, 40), false},
	} {
		t.Run(name, func(t *testing.T) {
			watched, requests := h.For(t).WithEnv(test.variable).WithProxy(nil)
			web := deploy(watched).TimesOut().Resource("Deployment/web")
			expectSame(t, "log", logLines(web), test.lines...)
			logReads := requests.Requests(func(r proxy.Request) bool { return r.Subresource == "log" })
			if (len(logReads) > 0) != (test.lines != nil) || (len(web.Events) > 0) != test.events {
				t.Errorf("read logs %d times, and shows the events %q", len(logReads), web.Events)
			}
		})
	}
	deploy(h.WithEnv("KRANE_LOG_LINE_LIMIT=many")).Fails("KRANE_LOG_LINE_LIMIT")
}

func TestEventsComeOnceAndWithoutRoutine(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("web").Replicas(2).Does("unready; log boom; exit 3"))
	deploy(h, "--no-verify-result").Succeeds()
	h.Eventually("a back-off event of each pod", func() bool {
		events, err := h.Client.CoreV1().Events(h.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=BackOff"})
		return err == nil && len(events.Items) >= 2
	})
	out := deploy(h).Fails()
	web := out.Resource("Deployment/web")
	backOffs := slices.DeleteFunc(slices.Clone(web.Events), func(event string) bool { return !strings.Contains(event, "Back-off restarting") })
	if len(backOffs) != 1 {
		t.Errorf("want one line for all the back-offs\n%s", out)
	}
	out.Lacks("Scheduled:", "Pulled:", "Started:", "SuccessfulCreate:", "ScalingReplicaSet:")
	expectSame(t, "the log of one run of one pod", logLines(web), "boom")
	expectExitCode(t, out, "Deployment/web", 3)
}

func TestRestartedContainerShowsItsPreviousRun(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("web").Does("unready; log starting; crash-once; log second try").Annotations(shortTimeout))
	deploy(h, "--no-verify-result").Succeeds()
	awaitPod(h, "app=web", ".status.containerStatuses[0]['restartCount','started']", "1 true")
	deployAsText(h).TimesOut("has had 1 restart; its last run ended with exit code 1").
		Matches(`before its last restart:\n +\| starting\n +Log of container main`).Has("| second try")
}

func TestSecretsAreMaskedInLogs(t *testing.T) {
	t.Parallel()
	const token, password, keyLine = "s3cr3t-token-value", "ejson-pa55word-value", "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"
	encoded := harness.Base64(token)
	for kind, workload := range map[string]*harness.Manifest{"Pod": harness.Task("web"), "Job": harness.Job("web"), "Deployment": harness.Deployment("web")} {
		t.Run(kind, func(t *testing.T) {
			h := harness.New(t)
			key := h.NewKey()
			h.WriteText("app/secrets.ejson", key.Secrets(`{"db": {"_type": "Opaque", "_labels": {"_branch": "a"}, "data": {"password": "`+password+`"}}}`))
			write(h, harness.Secret("api", "token="+token, "key=-----BEGIN KEY-----\n"+keyLine+"\n-----END KEY-----"),
				workload.SecretEnv("TOKEN", "api", "token").SecretEnv("KEY", "api", "key").SecretEnv("PASSWORD", "db", "password").
					Does("log token ${TOKEN} password ${PASSWORD}; log ${KEY}; log header "+encoded+"; log giving up; exit 1"))
			out := deploy(h.WithEnv(key.Env())).Fails().Lacks(token, password, keyLine, encoded)
			expect(t, out, kind+"/web", result.Failed, "token ", " password ", "giving up")
		})
	}
}

func TestSecretsOfAnotherStackAreMaskedToo(t *testing.T) {
	h := harness.New(t)
	const token = "s3cr3t-token-value"
	leaky := func(workload *harness.Manifest) *harness.Manifest {
		return workload.SecretEnv("TOKEN", "shared", "token").Does("unready; log using ${TOKEN}; exit 1")
	}
	h.Create(harness.Secret("shared", "token="+token))
	write(h, leaky(harness.Task("migrate")))
	deploy(h).Fails("migrate | using ").Lacks(token)

	write(h, leaky(harness.Deployment("web")))
	expect(t, deploy(h).Fails().Lacks(token), "Deployment/web", result.Failed, "using ")
	expect(t, restart(h, "--deployments", "web").Fails().Lacks(token), "Deployment/web", result.Failed, "using ")
}

func TestControlCharactersInLogsNeverReachTheTerminal(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Task("migrate").Does(`log "\x1b[31mred\x1b[0m \x1b]0;title\x07bell\x07 back\rspace\b \u202eturned"; log "::error::not a command"; exit 1`))
	out := deployAsText(h).Fails("migrate | red bell").Lacks("\x1b", "\x07", "\r", "\b", "\u202e", "\n::error")
	if !strings.Contains(out.Stdout, "| red bell") {
		t.Errorf("the diagnosis lacks the log\n%s", out)
	}
}
