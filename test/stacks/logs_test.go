package stacks_test

import (
	"os"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

// linesOf returns what the output shows of the sources whose names begin with prefix.
func linesOf(out *harness.Output, prefix string) (lines []string) {
	for line := range strings.Lines(out.Stdout) {
		if source, text, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " | "); strings.HasPrefix(source, prefix) {
			lines = append(lines, text)
		}
	}
	return lines
}

// awaitLog waits for a text in the logs of the stack branch=a.
func awaitLog(h *harness.H, text string) {
	h.Eventually(text+" in the logs", func() bool { return strings.Contains(h.Run("logs", "-l", "branch=a").Stdout, text) })
}

func TestLogsShowTheStacksOwnPods(t *testing.T) {
	h := harness.New(t)
	const selector = "branch=a"
	app := stackOf(h, selector, harness.Deployment("web").Init("setup", "log preparing").Does("count 3"),
		harness.Task("migrate").Does(`log "::error::\x1b[31mmigrated"; exit 0`), harness.CronJob("nightly").Does("log tidied; exit 0"))
	h.Run("deploy", with(app, "--isolate")...).Succeeds()
	h.Kubectl("create", "job", "by-hand", "--from", "cronjob/a-nightly").Succeeds()
	deploy(h, "branch=a,part=b", harness.Deployment("theirs").PodLabels(selector).Does("log foreign"))
	h.Create(harness.Task("stray").Labels(selector).Does("log foreign; exit 0"))
	h.Await("Pod/stray", ".status.phase", "Succeeded")
	awaitLog(h, "tidied")
	awaitLog(h, "| 3")
	logs := func(args ...string) *harness.Output { return h.Run("logs", with([]string{"-l", selector}, args...)...) }

	all := logs().Succeeds("a-migrate | ::error::migrated\n").Lacks("foreign", "Result", "\x1b")
	check.Equal(t, "the lines of web", linesOf(all, "a-web-"), []string{"preparing", "1", "2", "3"})
	check.Equal(t, "the tail", linesOf(logs("deploy/web", "-c", "main", "--tail", "2", "--since", "1h").Succeeds(), ""), []string{"2", "3"})
	check.Equal(t, "a CronJob's lines", linesOf(logs("cronjob/a-nightly").Succeeds(), ""), []string{"tidied"})
	check.Equal(t, "the lines in JSON", logs("pod/migrate", "-o", "json").Succeeds().Resource("Pod/a-migrate").Logs[0].Lines, []string{"::error::migrated"})
	logs("--previous").Succeeds("no container has restarted").Prints("")
	logs("deployment/theirs").Fails("stack branch=a has no such object").Prints("")
	logs("-c", "mian").Fails("choose from main, setup")
	logs("web").Fails("write KIND/NAME")
	h.Run("logs", "-l", "branch=typo").Fails("has no pods")
	check.Equal(t, "the stack's name", listed(h, "-l", selector)[0].Name, "a")
	h.Kdeploy("__complete", "logs", h.Namespace, "-l", selector, "").Succeeds("deployment/a-web")

	limited := h.WithRules(harness.Allow("", "pods"), harness.Allow("apps", "deployments", "replicasets"), harness.Allow("batch", "jobs", "cronjobs"))
	limited.Run("logs", "-l", selector).Fails("get on pods/log")
	limited.Run("logs", "-l", selector, "--follow").Fails("get on pods/log")

	// The pipe's reader has gone before the first line.
	closed := h.StartProgram("bash", "-c", `exec 3> >(true); wait $!; "$0" logs -l "$1" --follow >&3`, h.Binary(), selector).Wait().Succeeds()
	check.Equal(t, "what a closed pipe prints", closed.Stderr, "")
}

func TestFollowedLogsLoseAndRepeatNothingThroughARollout(t *testing.T) {
	h := harness.New(t)
	const selector = "branch=a"
	web := func(script string) *harness.Manifest { return harness.Deployment("web").Does(script) }
	deploy(h, selector, web("count 5; hold; log released"))
	awaitLog(h, "| 5")
	old := h.Names("Pod", "app=web")[0]

	through, p := h.WithProxy(nil)
	following := through.Start("logs", "-l", selector, "--follow", "--tail", "2").WaitFor("| 5")
	p.CutStreams()
	h.Release(old)
	following.WaitFor("released")
	deploy(h, "branch=b", harness.Deployment("theirs").Does("log foreign"))
	h.Run("deploy", with(stackOf(h, selector, web("count 3; log new"), harness.StatefulSet("db").Does("log starting; crash-once; log recovered")), "--no-verify-result")...).Succeeds()
	following.WaitFor("| new").WaitFor("recovered")
	h.Eventually("the old pod to go", func() bool { return !h.Exists("Pod/" + old) })

	out := following.Signal(os.Interrupt).Wait().Succeeds().Lacks("foreign")
	check.Equal(t, "what an interrupt prints", out.Stderr, "")
	check.Equal(t, "the lines of web", linesOf(out, "web-"), []string{"4", "5", "released", "1", "2", "3", "new"})
	check.Equal(t, "the lines of db", linesOf(out, "db-"), []string{"starting", "starting", "recovered"})
	h.Run("logs", "-l", selector, "--previous").Succeeds().Prints("db-0 | starting\n")
}

func TestFollowedRunsKeepTheirOrderWhenTheStatusIsLate(t *testing.T) {
	h := harness.New(t)
	const selector = "branch=a"
	deploy(h, selector, harness.StatefulSet("db").Does("log starting; hold; crash-once; log recovered"))
	awaitLog(h, "starting")

	// kdeploy sees only the first run in the pod's status, and its request for that log arrives after the restart.
	restarted := make(chan struct{})
	late, p := h.WithProxy(func(r proxy.Request) proxy.Action {
		switch {
		case r.Subresource == "log":
			return proxy.Block(restarted)
		case r.Resource == "pods" && r.IsWatch():
			return proxy.Hang()
		}
		return nil
	})
	following := late.Start("logs", "-l", selector, "--follow")
	h.Eventually("the watch of pods", func() bool { return len(p.Requests(proxy.Request.IsWatch)) > 0 })
	h.Release("db-0")
	awaitLog(h, "recovered")
	close(restarted)
	out := following.WaitFor("recovered").Signal(os.Interrupt).Wait().Succeeds()
	check.Equal(t, "the lines", linesOf(out, "db-"), []string{"starting", "starting", "recovered"})
}

func TestFollowingBeginsWithTheCurrentRun(t *testing.T) {
	h := harness.New(t)
	const selector = "branch=a"
	h.Run("deploy", with(stackOf(h, selector, harness.StatefulSet("db").Does("log starting; crash-once; log recovered")), "--no-verify-result")...).Succeeds()
	awaitLog(h, "recovered")
	h.Await("Pod/db-0", ".status.containerStatuses[0].restartCount", "1")
	out := h.Start("logs", "-l", selector, "--follow").WaitFor("recovered").Signal(os.Interrupt).Wait().Succeeds()
	check.Equal(t, "the lines", linesOf(out, "db-"), []string{"starting", "recovered"})
}
