package commandline

import (
	"net"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestMistakesAreRefusedWithTheWayOut(t *testing.T) {
	h := harness.New(t)
	h.Write("a.yml", configMap("a"))
	h.WriteText("t.yml.tmpl", "a: {{ .brnach }}\n")
	h.WriteText("blank", "")
	before := h.Snapshot("")
	for _, l := range []commandLine{
		{words: "depoly NS", says: "did you mean `deploy`?"},
		{words: "apply -f a.yml", says: "did you mean `deploy`?"},
		{words: "help depoly", says: "did you mean `deploy`?"},
		{words: "deploy NS -f a.yml --selectr a=b", says: "did you mean --selector?"},
		{words: "deploy NS -f a.yml --dry-run", says: "kdeploy diff"},
		{words: "deploy NS CTXx -f a.yml", says: `did you mean "CTX"?`},
		{words: "deploy NS -f t.yml.tmpl --bindings branch=a", says: "did you mean"},
		{words: "deploy NS -n other -f a.yml", says: "the namespace is given twice"},
		{words: "deploy NS CTX --context other -f a.yml", says: "the context is given twice"},
		{words: "deploy EMPTY -f a.yml", says: "the namespace is empty"},
		{words: "deploy NS EMPTY -f a.yml", says: "the context is empty"},
		{words: "deploy NS -f a.yml --selector EMPTY", says: "the selector is empty"},
		{words: "deploy NS -f a.yml --selector app=", says: "unset variable"},
		{words: "deploy NS -f a.yml -l app=shop -l app=other", says: "two values"},
		{words: "deploy NS -f a.yml -l app=shop --labels app=other", says: "make them agree"},
		{words: "deploy NS -f a.yml EMPTY", says: "unset variable"},
		{words: "deploy NS -f a.yml --max-prune many", says: "--max-prune"},
		{words: "deploy NS -f a.yml --concurrency 0", says: "--concurrency"},
		{words: "deploy NS -f a.yml --summary missing/s.md", says: "cannot write the summary"},
		{words: "deploy NS-missing -f a.yml", says: "namespace NS-missing does not exist"},
		{words: "deploy NS -f a.yml", env: "KUBECONFIG=missing", says: "the kubeconfig missing cannot be read"},
		{words: "deploy NS -f a.yml", env: "KUBECONFIG=" + h.Kubeconfig + ":missing", says: "the kubeconfig missing cannot be read"},
		{words: "deploy NS -f a.yml", env: "KUBECONFIG=blank", says: "there is no kubeconfig with a context"},
		{words: "deploy NS -f a.yml", env: "KUBECONFIG=", says: "there is no kubeconfig with a context"},
		{words: "validate default -f a.yml", says: "protected"},
		{words: "run NS --command sh -c true", says: "after --"},
		{words: "run NS -f t rake", says: "the kubeconfig has no context"},
		{words: "run NS CTX -f t rake", says: "after --"},
	} {
		l.code = 1
		l.run(h)
	}
	before.Unchanged()
}

func TestKubeconfigsAreMergedAtEitherSeparator(t *testing.T) {
	h := harness.New(t)
	users, rest := clientcmdapi.NewConfig(), h.ReadKubeconfig()
	users.AuthInfos, rest.AuthInfos = rest.AuthInfos, nil
	for name, config := range map[string]*clientcmdapi.Config{"users": users, "rest": rest} {
		if err := clientcmd.WriteToFile(*config, h.Path(name)); err != nil {
			t.Fatal(err)
		}
	}
	for name, list := range map[string]string{"colon": "users:rest", "semicolon": "users;rest"} {
		h.Write("a.yml", configMap(name))
		h.WithEnv("KUBECONFIG="+list).Kdeploy("deploy", "-f", "a.yml").Succeeds()
		h.Present("ConfigMap/" + name)
	}
}

func TestAnUnreachableClusterIsNamed(t *testing.T) {
	h := harness.New(t)
	h.Write("a.yml", configMap("a"))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			_ = connection.Close()
		}
	}()
	server := "https://" + listener.Addr().String()
	h.Run("deploy", "-f", "a.yml", "--server", server).Fails("cannot reach the cluster at "+server, "1 problem; nothing was changed")
	h.Absent("ConfigMap/a")
}

func TestAnOldServerCausesAWarning(t *testing.T) {
	h := harness.New(t)
	h.Write("a.yml", configMap("a"))
	old, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
		if r.Path == "/version" {
			return proxy.Respond(200, `{"gitVersion": "v1.21.3-eks"}`)
		}
		return nil
	})
	old.Run("deploy", "-f", "a.yml").Succeeds("warning: the cluster runs Kubernetes v1.21.3-eks")
	h.Present("ConfigMap/a")
}

func TestKubectlsFlagsStandForTheArguments(t *testing.T) {
	h := harness.New(t)
	h.Write("a.yml", configMap("a"))
	args := []string{"deploy", "-f", "a.yml", "-n", h.Namespace, "--context", h.Context, "--kubeconfig", h.Kubeconfig}
	h.WithEnv("KUBECONFIG=missing").Kdeploy(append(args, "--as", "nobody")...).Fails("may not list")
	h.Absent("ConfigMap/a")
	h.WithEnv("KUBECONFIG=missing").Kdeploy(args...).Succeeds()
	h.Present("ConfigMap/a")
}

func TestCompletionAsksTheKubeconfigAndTheCluster(t *testing.T) {
	h := harness.New(t)
	h.Write("a.yml", configMap("a"))
	h.Run("deploy", "-f", "a.yml", "-l", "app=shop").Succeeds()
	for words, want := range map[string]string{
		"deploy EMPTY":              "NS\n",
		"deploy -n EMPTY":           "NS\n",
		"deploy NS EMPTY":           "CTX\n",
		"global-deploy EMPTY":       "CTX\n",
		"destroy NS CTX -l EMPTY":   "app=shop\n",
		"status -n NS --selector a": "app=shop\n",
	} {
		commandLine{words: "__complete " + words, says: want}.run(h)
	}
	if script := h.Kdeploy("completion", "bash").Succeeds().Stdout; !strings.Contains(script, "__start_kdeploy") {
		t.Errorf("not a completion script:\n%s", script)
	}
}
