package commandline

import (
	"slices"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

// commandLine is one command line of krane's, in which NS and CTX stand for the test's own and ~ for a space.
type commandLine struct {
	words string
	env   string
	code  int
	says  string
	lacks string
	live  string // the ConfigMaps afterwards, of a, b and old; only old exists before
}

func (l commandLine) run(h *harness.H) {
	expand := strings.NewReplacer("NS", h.Namespace, "CTX", h.Context, "~", " ", "EMPTY", "").Replace
	words := strings.Fields(l.words)
	for i, word := range words {
		words[i] = expand(word)
	}
	out := h.WithEnv(strings.Fields(l.env)...).Kdeploy(words...).Exits(l.code)
	if l.says != "" {
		out.Has(expand(l.says))
	}
	if l.lacks != "" {
		out.Lacks(l.lacks)
	}
}

func TestKraneDeployLines(t *testing.T) {
	for _, l := range []commandLine{
		{words: "deploy NS CTX -f a.yml b.yml", live: "a b"},
		{words: "deploy NS CTX -f=a.yml b.yml", live: "a b"},
		{words: "deploy NS CTX --filenames a.yml --filenames b.yml", live: "a b"},
		{words: "deploy NS CTX -f a.yml,b.yml", live: "a b"},
		{words: "deploy NS CTX -f a.yml -", live: "a b"},
		{words: "deploy NS CTX --stdin", live: "b"},
		{words: "deploy NS CTX --stdin -f a.yml", live: "a b"},
		{words: "deploy NS CTX -f a.yml --no-prune", live: "a old"},
		{words: "deploy NS CTX -f a.yml --skip-prune", live: "a old"},
		{words: "deploy NS CTX -f a.yml --prune=false", live: "a old"},
		{words: "deploy NS CTX -f a.yml --prune F", live: "a old"},
		{words: "deploy NS CTX -f a.yml --prune true", live: "a"},
		{words: "deploy NS CTX -f a.yml --selector app=shop --global_timeout=PT5M", live: "a"},
		{words: "deploy NS CTX -f a.yml --selector app=other", code: 1, says: "selector app=other does not match labels app=shop", live: "old"},
		{words: "deploy NS CTX -f a.yml other.yml --selector app=shop --selector-as-filter", live: "a"},
		{words: "deploy NS CTX -f a.yml --selector-as-filter", code: 1, says: "pass --selector", live: "old"},
		{words: "deploy NS CTX -f a.yml --protected-namespaces x NS", code: 1, says: "protected", live: "old"},
		{words: "deploy NS CTX -f a.yml --protected-namespaces=x,NS", code: 1, says: "protected", live: "old"},
		{words: "deploy NS CTX -f a.yml --protected-namespaces NS --no-prune", says: "warning:", live: "a old"},
		{words: "deploy NS CTX -f a.yml --verbose-log-prefix", says: "[CTX][NS] ", live: "a"},
		{words: "deploy NS CTX -f a.yml", env: "DEBUG=1", says: "POST /api/v1/namespaces/NS/configmaps", live: "a"},
		{words: "deploy NS CTX -f a.yml", env: "LEVEL=warn", lacks: "Plan:", live: "a"},
		{words: "deploy NS CTX -f a.yml slow.yml --no-verify-result", live: "a"},
		{words: "deploy NS CTX -f a.yml slow.yml --verify-result=f", live: "a"},
		{words: "deploy NS CTX -f slow.yml --global-timeout 3s", code: 70, says: "Result: TIMED OUT", live: "old"},
		{words: "deploy NS CTX -f a.yml --global-timeout 300", code: 1, says: "--global-timeout", live: "old"},
		{words: "deploy NS CTX extra -f a.yml", code: 1, says: `unexpected argument "extra"`, live: "old"},
		{words: "deploy NS CTX -f a.yml --sel app=shop", code: 1, says: "unknown flag", live: "old"},
		{words: "deploy NS CTX", code: 1, says: "pass -f", live: "old"},

		// From before krane 1.0.
		{words: "deploy NS CTX --template-dir=config/deploy/qa", live: "b"},
		{words: "deploy NS CTX", env: "ENVIRONMENT=qa", live: "b"},
		{words: "deploy NS CTX --template-dir=config/deploy/qa -f a.yml", code: 1, says: "--template-dir", live: "old"},
		{words: "deploy NS CTX -f name.yml.erb --bindings=suffix=", env: "REVISION=a", live: "a"},
		{words: "deploy NS CTX -f a.yml slow.yml --skip-wait", live: "a"},
		{words: "deploy NS CTX -f slow.yml --max-watch-seconds=3", code: 70, live: "old"},
		{words: "deploy NS CTX -f a.yml --protected-namespaces NS --allow-protected-ns --no-prune", live: "a old"},
		{words: "deploy NS CTX -f a.yml --protected-namespaces NS --allow-protected-ns", code: 1, says: "--no-prune", live: "old"},
	} {
		t.Run(strings.TrimSpace(l.env+" "+l.words), func(t *testing.T) {
			h := harness.New(t)
			h.Write("old.yml", configMap("old"))
			h.Kubectl("apply", "-f", "old.yml").Succeeds()
			h.Write("a.yml", configMap("a"))
			h.Write("b.yml", configMap("b"))
			h.Write("config/deploy/qa/b.yml", configMap("b"))
			h.Write("other.yml", harness.ConfigMap("other").Labels("app=other"))
			h.Write("slow.yml", harness.Deployment("slow").Labels("app=shop").Does("unready"))
			h.WriteText("name.yml.erb", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: <%= current_sha %><%= suffix %>\n  labels: {app: shop}\n")
			l.run(h.WithStdin(h.YAML(configMap("b"))))
			if live := h.Names("ConfigMap", "app"); !slices.Equal(live, strings.Fields(l.live)) {
				t.Errorf("the namespace has %v, want %s", live, l.live)
			}
		})
	}
}

// This uses diff, so that nothing is written to the namespace default, which all tests share.
func TestKraneClearsTheProtectedList(t *testing.T) {
	h := harness.New(t)
	h.Write("a.yml", harness.ConfigMap(h.Namespace).Labels("test="+h.Namespace))
	const diff = "diff default CTX -f a.yml -l test=NS"
	commandLine{words: diff, code: 1, says: "protected"}.run(h)
	for _, cleared := range []string{"=", " EMPTY", " ''", ` ""`, "", " other"} {
		commandLine{words: diff + " --protected-namespaces" + cleared, says: "1 created"}.run(h)
	}
}

func TestKraneOfflineLines(t *testing.T) {
	h := harness.New(t)
	h.WriteText("t/a.yml.erb", "a: <%= a %>-<%= b %>\n")
	h.WriteText("id.yml.erb", "id: <%= deployment_id %>\nsha: <%= current_sha %>\n")
	h.WriteText("p.yml.erb", "p: <%= partial 'x' %>\n")
	h.WriteText("parts/x.yml.erb", "x: 1\n")
	h.WriteText("b.json", `{"b": "file"}`)
	for _, l := range []commandLine{
		{words: "render -f t --bindings a=1,b=2", says: "a: 1-2"},
		{words: `render -f t --bindings {"a":1} @b.json`, says: "a: 1-file"},
		{words: "render -f t --bindings a=1,b=2 --bindings b=3", says: "a: 1-3"},
		{words: "render -f id.yml.erb --current-sha 0123456789", says: "id: 01234567-"},
		{words: "render -f id.yml.erb --current_sha=abc", env: "TASK_ID=t1 REVISION=other", says: "id: t1\nsha: abc"},
		{words: "render -f id.yml.erb --current-sha EMPTY", code: 1, says: "--current-sha"},
		{words: "render -f p.yml.erb --partials-dir parts", says: `{"x":1}`},
		{words: "render --template-dir t --bindings a=1,b=2", says: "a: 1-2"},
		{words: "render t", code: 1, says: "files go after -f"},
		{words: "version", says: "kdeploy "},
		{words: "-v", says: "kdeploy ", lacks: "Usage"},
		{words: "", says: "Usage:"},
		{words: "help deploy", says: "--selector-as-filter"},
	} {
		l.run(h)
	}
	commandLine{words: "render --stdin --bindings a=1", code: 1, says: "pass the file with -f", lacks: "a: <%"}.run(h.WithStdin("a: <%= a %>\n"))
	commandLine{words: "render --stdin", says: "a: b"}.run(h.WithStdin("a: b\n"))
}

func TestKraneRestartLines(t *testing.T) {
	for words, want := range map[string]string{
		"":                    "DaemonSet/agent Deployment/a Deployment/b StatefulSet/db",
		"--selector tier=web": "Deployment/a",
		"--deployments a b":   "Deployment/a Deployment/b",
		"--deployments=a,b":   "Deployment/a Deployment/b",
		"--statefulsets db --daemonsets agent --global-timeout 5m": "DaemonSet/agent StatefulSet/db",
	} {
		t.Run(words, func(t *testing.T) {
			h := harness.New(t)
			h.Create(restartable(harness.Deployment("a").Replicas(0).Labels("tier=web")), restartable(harness.Deployment("b").Replicas(0)),
				restartable(harness.StatefulSet("db").Replicas(0)), restartable(harness.DaemonSet("agent").Merge("spec: {template: {spec: {nodeSelector: {no: node}}}}")))
			commandLine{words: "restart NS CTX --no-verify-result " + words}.run(h)
			for _, ref := range []string{"DaemonSet/agent", "Deployment/a", "Deployment/b", "StatefulSet/db"} {
				if at := h.Field(ref, `.spec.template.metadata.annotations.kubectl\.kubernetes\.io/restartedAt`); (at != "") != strings.Contains(want, ref) {
					t.Errorf("%s was restarted at %q; want only %s restarted", ref, at, want)
				}
			}
		})
	}
}

func TestKraneRunLines(t *testing.T) {
	for words, want := range map[string]string{
		"--template console --command ls / --arguments -a~/bin": `["ls","/"] ["-a","/bin"] `,
		"-f console --command true --env-vars A=1,B=x=y":        `["true"]  1 x=y`,
		"-f console -- sh -c true":                              `["sh"] ["-c","true"] `,
	} {
		t.Run(words, func(t *testing.T) {
			h := harness.New(t)
			h.Create(harness.PodTemplate("console"))
			commandLine{words: "run NS CTX --verify-result false " + words}.run(h)
			pod := "Pod/" + strings.Join(h.Names("Pod", ""), " and ")
			const container = ".spec.containers[0]"
			if got := h.Field(pod, container+".command") + " " + h.Field(pod, container+".args") + " " + h.Field(pod, container+".env[*].value"); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestKraneGlobalDeployLines(t *testing.T) {
	h := harness.New(t)
	role := func(name, owner string) *harness.Manifest {
		return harness.Object("rbac.authorization.k8s.io/v1", "ClusterRole", h.Namespace+name).Labels("test=" + owner)
	}
	h.Write("a.yml", role("-a", h.Namespace), role("-other", "other"))
	h = h.WithStdin(h.YAML(role("-b", h.Namespace)))
	a, b := "ClusterRole/"+h.Namespace+"-a", "ClusterRole/"+h.Namespace+"-b"

	commandLine{words: "global-deploy CTX --stdin", code: 1, says: "--selector"}.run(h)
	commandLine{words: "global-deploy CTX --stdin --selector test=NS --global-timeout 300s"}.run(h)
	commandLine{words: "global-deploy CTX -f a.yml --selector test=NS --selector-as-filter --no-prune"}.run(h)
	h.Present(a, b)
	commandLine{words: "global-deploy CTX -f a.yml --selector test=NS --selector-as-filter --verify-result=false"}.run(h)
	h.Absent(b, "ClusterRole/"+h.Namespace+"-other")
	commandLine{words: "destroy NS CTX --global --selector test=NS --yes"}.run(h)
	h.Absent(a)
}
