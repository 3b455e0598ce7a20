package faults_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

const staleToken = "a-token-that-has-expired"

// withPlugin authenticates by a shell script, which notes each of its runs in the file "calls".
func withPlugin(h *harness.H, script string) *harness.H {
	return h.WithUser(&clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		Command: "sh", Args: []string{"-c", "echo call >> calls; " + script},
	}})
}

func printToken(token string) string {
	return fmt.Sprintf(`echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}'`, token)
}

func editorsToken(h *harness.H) string {
	config := h.WithRole("edit").ReadKubeconfig()
	return config.AuthInfos[config.Contexts[h.Context].AuthInfo].Token
}

func pluginCalls(t *testing.T, h *harness.H) int {
	t.Helper()
	calls, err := os.ReadFile(h.Path("calls"))
	if err != nil {
		t.Fatal(err)
	}
	return strings.Count(string(calls), "call")
}

func TestExpiredToken(t *testing.T) {
	h := harness.New(t)
	prepareChange(h)
	h.WriteText("keep.txt", "main\n")
	expired := h.WithUser(&clientcmdapi.AuthInfo{Token: staleToken})
	for _, command := range commandsThatList {
		expired.Kdeploy(append([]string{command[0], "-v"}, command[1:]...)...).Fails("rejects the credentials", "log in again").Lacks(staleToken)
	}
	expectChangeNotMade(h)
}

func TestTokenThatExpiresDuringADeploy(t *testing.T) {
	h := harness.New(t)
	prepareChange(h)
	faulty, p := h.WithUser(&clientcmdapi.AuthInfo{Token: editorsToken(h)}).WithProxy(nil)
	p.SetHook(func(r proxy.Request) proxy.Action {
		if r.IsWrite() && r.Name == "kept" {
			p.SetHook(proxy.When(always, proxy.Header("Authorization", "Bearer "+staleToken)))
		}
		return nil
	})
	faulty.Run("deploy", deployArgs()...).Fails("rejects the credentials", "could not be freed")
	h.Present("Secret/old")
	h.Run("deploy", deployArgs()...).Succeeds()
	expectChangeMade(h)
}

func TestCredentialPlugin(t *testing.T) {
	for name, c := range map[string]struct {
		firstIsStale, expires bool
		calls                 int
	}{
		"is run once":                         {calls: 1},
		"is run again if it began stale":      {firstIsStale: true, calls: 2},
		"is run again when its token expires": {expires: true, calls: 2},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			prepareChange(h)
			token := editorsToken(h)
			script := printToken(token)
			if c.firstIsStale {
				script = fmt.Sprintf(`if [ $(wc -l < calls) -eq 1 ]; then %s; else %s; fi`, printToken(staleToken), script)
			}
			expiry := firstTime(func(r proxy.Request) bool { return c.expires && r.Method == http.MethodDelete })
			faulty, _ := h.WithProxy(proxy.When(expiry, proxy.Header("Authorization", "Bearer "+staleToken)))
			withPlugin(faulty, script).Run("deploy", deployArgs("-v")...).Succeeds().Lacks(token, staleToken)
			expectChangeMade(h)
			if calls := pluginCalls(t, h); calls != c.calls {
				t.Fatalf("the plugin ran %d times, want %d", calls, c.calls)
			}
		})
	}
}

func TestFailingCredentialPlugin(t *testing.T) {
	h := harness.New(t)
	prepareChange(h)
	withPlugin(h, "echo please log in >&2; exit 7").Run("deploy", deployArgs()...).
		Fails("credential plugin", "exit code 7", "please log in").Lacks("cannot reach")
	if calls := pluginCalls(t, h); calls > 2 {
		t.Errorf("the plugin ran %d times, and each could have been a prompt", calls)
	}
	withPlugin(h, printToken(staleToken)).Run("deploy", deployArgs()...).Fails("rejects the credentials")
	withPlugin(h, `echo '{"token": "`+staleToken+`"}'`).Run("deploy", deployArgs("-v")...).Fails("credential plugin").Lacks(staleToken)
	expectChangeNotMade(h)
}

func TestGlobalTimeoutEndsAWaitForThePlugin(t *testing.T) {
	h := harness.New(t)
	prepareChange(h)
	// The plugin waits for as long as kdeploy runs.
	withPlugin(h, "while kill -0 $PPID 2>/dev/null; do sleep 0.1; done").
		Run("deploy", deployArgs("--request-timeout", "100ms", "--global-timeout", "2s")...).TimesOut("--global-timeout").Lacks("did not answer")
	expectChangeNotMade(h)
}
