package commandline

import (
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestEveryCommandPrintsOneJSONDocumentOnFailureToo(t *testing.T) {
	h := harness.New(t)
	h.Write("app/a.yml", configMap("a"), restartable(harness.Deployment("web").Replicas(0)), harness.PodTemplate("console").Labels("app=shop"))
	for _, words := range []string{
		"validate -f app -l app=shop", "diff -f app -l app=shop", "deploy -f app -l app=shop", "restart -l app=shop", "run -f console",
		"list", "status -l app=shop", "label -l app=shop --labels a=b", "gc --yes", "destroy -l app=shop --yes",
	} {
		args := append(strings.Fields(words), "-o", "json")
		for _, c := range []struct {
			extra []string
			code  int
			want  result.Outcome
		}{{nil, 0, result.Success}, {[]string{"--bogus"}, 1, result.Failure}, {[]string{"--summary", "missing/s.md"}, 1, result.Failure}} {
			out := h.Kdeploy(append(append(args[:1:1], c.extra...), args[1:]...)...).Exits(c.code)
			if res := out.Result(); res.Version != 1 || res.Command != args[0] || res.Outcome != c.want || len(res.Errors) != c.code {
				t.Errorf("%s %v: %s", words, c.extra, out)
			}
		}
	}
	h.Absent("ConfigMap/a")
}

func TestResultsGoToStdoutAndProgressToStderr(t *testing.T) {
	h := harness.New(t)
	h.Write("a.yml", configMap("a"))
	out := h.Run("deploy", "-f", "a.yml", "-l", "app=shop", "-v").Succeeds().Lacks("\x1b", `"k":"v"`)
	if !strings.HasPrefix(out.Stdout, "created    ConfigMap/a") || !strings.Contains(out.Stdout, "Result: SUCCESS") ||
		!strings.HasPrefix(out.Stderr, "Deploying stack app=shop") || !strings.Contains(out.Stderr, "phase plan took") {
		t.Error(out)
	}
	if refused := h.Run("deploy", "-f", "a.yml", "-l", "app=other").Fails(); refused.Stdout != "" {
		t.Error(refused)
	}
}

func TestTheSummaryTellsOfSuccessAndOfRefusal(t *testing.T) {
	h := harness.New(t)
	summaryHas := func(first string, more ...string) {
		t.Helper()
		summary, err := os.ReadFile(h.Path("s.md"))
		for _, text := range append(more, first) {
			if !strings.Contains(string(summary), text) {
				t.Errorf("the summary lacks %q (%v):\n%s", text, err, summary)
			}
		}
	}
	h.Write("a.yml", configMap("a"), harness.Object("networking.k8s.io/v1", "Ingress", "web").Labels("app=shop").Merge("spec: {rules: [{host: shop.example.com}]}"))
	h.Run("deploy", "-f", "a.yml", "-l", "app=shop", "--ttl", "1d", "--summary", "s.md").Succeeds()
	summaryHas("kdeploy deploy: success", "`ConfigMap/a` | `created`", "<details>", "+  k: v", "<http://shop.example.com", "Expires ")
	h.Run("diff", "-f", "a.yml", "-l", "app=other", "--summary", "s.md").Fails()
	summaryHas("kdeploy diff: failure", "does not match labels")
}

func TestUnderGitHubActionsProblemsAreAnnotatedAndLogsAreInert(t *testing.T) {
	h := harness.New(t)
	actions := h.WithEnv("GITHUB_ACTIONS=true", "GITHUB_WORKSPACE="+h.Dir)
	h.WriteText("app/a.yml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  labels: {app: other}\n")
	h.Kdeploy("validate", "-f", "app", "-l", "app=shop").Fails().Lacks("::error")
	actions.Kdeploy("validate", "-f", h.Path("app"), "-l", "app=shop").Fails().
		Matches(`^::error file=app/a.yml,line=5::ConfigMap/a: selector app=shop does not match`)

	h.Write("task.yml", harness.Task("noisy").Does("log ::add-mask::x; log ##[error]x; exit 1"))
	out := actions.Run("deploy", "-f", "task.yml").Fails("add-mask").Lacks("##[")
	for line := range strings.Lines(out.Stdout + out.Stderr) {
		if strings.HasPrefix(strings.TrimSpace(line), "::") {
			t.Errorf("a log issued %q", line)
		}
	}
}

func TestMetricsKeepKranesNamesAndTags(t *testing.T) {
	h := harness.New(t)
	listener, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	h.Write("a.yml", configMap("a"), restartable(harness.Deployment("web")), harness.PodTemplate("console").Labels("app=shop"))
	measured := h.WithEnv("STATSD_ADDR=" + listener.LocalAddr().String())
	measured.Run("deploy", "-f", "a.yml").Succeeds()
	measured.Run("restart").Succeeds()
	measured.Run("run", "-f", "console").Succeeds()

	wanted := []string{
		"Krane.discover_resources.count:3|g", "Krane.priority_resources.count:1|g", "_e{", "type:Deployment,status:success",
		"|#namespace:" + h.Namespace + ",context:" + h.Context + ",", "kubernetes.io/metadata.name:" + h.Namespace,
	}
	for _, name := range strings.Fields("validate_configuration discover_resources validate_resources initial_status " +
		"priority_resources normal_resources apply_all sync resource all_resources restart task_runner") {
		wanted = append(wanted, "Krane."+name+".duration:")
	}
	received, packet := "", make([]byte, 1<<16)
	_ = listener.SetReadDeadline(time.Now().Add(time.Minute))
	for _, text := range wanted {
		for !strings.Contains(received, text) {
			n, _, err := listener.ReadFrom(packet)
			if err != nil {
				t.Fatalf("%s never came; these did:\n%s", text, received)
			}
			received += string(packet[:n])
		}
	}
	h.WithEnv("STATSD_ENV=development").Run("deploy", "-f", "missing").Fails("statsd: Krane.all_resources.duration", "status:failed")
}
