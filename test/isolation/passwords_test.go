package isolation_test

import (
	"encoding/base64"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

// passwordTemplates make a password once, and put its checksum where a change would replace pods.
const passwordTemplates = `
{{- $name := .Values.fullnameOverride | default (printf "%s-shop" .Release.Name) }}
{{- $password := dig "data" "password" (randAlphaNum 24 | b64enc) (lookup "v1" "Secret" .Release.Namespace $name) }}
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}}
data: {password: {{ $password }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}}
data: {checksum: "{{ sha256sum $password }}"}
`

// namings are the ways in which a chart names its objects, and what each adds to the branch's name.
var namings = map[string]struct {
	flags  []string
	suffix string
}{
	"after the release": {nil, "-shop"},
	"fullnameOverride":  {[]string{"--set", "fullnameOverride=db"}, "-db"},
	"a fixed release":   {[]string{"--release-name", "store"}, "-store-shop"},
}

func TestChartsPasswordLastsAsLongAsItsBranchsData(t *testing.T) {
	t.Parallel()
	for name, naming := range namings {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			writeChart(h, passwordTemplates)
			password := func(branch string) string { return h.Field("Secret/"+branch+naming.suffix, ".data.password") }
			deploy := func(branch string) *harness.Output {
				out := deployChart(h, branch, append([]string{"--isolate"}, naming.flags...)...)
				warns(t, out)
				text, err := base64.StdEncoding.DecodeString(password(branch))
				check.NoError(t, err)
				return out.Lacks(password(branch), string(text))
			}
			deploy("a")
			first := password("a")
			deploy("b")
			check.Equal(t, "both branches have one password", password("b") == first, false)

			before := h.Snapshot("")
			deploy("a")
			before.Unchanged()
			destroy(h, "a").Succeeds().Did(result.Kept, "Secret/a"+naming.suffix)
			deploy("a").Did(result.Created, "ConfigMap/a"+naming.suffix)
			check.Equal(t, "the password", password("a"), first)

			destroy(h, "a", "--delete-data").Succeeds()
			deploy("a")
			check.Equal(t, "the password outlived the data", password("a") == first, false)
		})
	}
}

func TestFirstDeploysThatRaceAgreeOnAPassword(t *testing.T) {
	t.Parallel()
	for name, naming := range namings {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			writeChart(h, passwordTemplates)
			flags := chartFlags("a", append([]string{"--isolate"}, naming.flags...)...)
			// The answer to the late deploy's lookup, that there is no Secret, arrives once the other has made one.
			var lookedUp atomic.Bool
			proceed := make(chan struct{})
			release := sync.OnceFunc(func() { close(proceed) })
			defer release()
			isLookup := func(r proxy.Request) bool {
				return r.Resource == "secrets" && r.Name != "" && r.Method == http.MethodGet
			}
			slow, _ := h.WithProxy(proxy.When(isLookup, proxy.Rewrite(func(body []byte) []byte {
				lookedUp.Store(true)
				<-proceed
				return body
			})))
			late := slow.Start("deploy", flags...)
			h.Eventually("the late deploy to look its Secret up", lookedUp.Load)
			h.Run("deploy", flags...).Succeeds()
			before := h.Snapshot("")
			release()
			late.Wait().Succeeds().Did(result.Unchanged, "Secret/a"+naming.suffix, "ConfigMap/a"+naming.suffix)
			before.Unchanged()
		})
	}
}

func TestBranchNeverTakesThePasswordOfAStackThatIsNotIsolated(t *testing.T) {
	h := harness.New(t)
	writeChart(h, passwordTemplates)
	deployChart(h, "main", "--fill-labels", "--set", "fullnameOverride=db").Succeeds()
	deployChart(h, "a", "--isolate", "--set", "fullnameOverride=db").Succeeds()
	check.Equal(t, "both have one password", h.Field("Secret/a-db", ".data.password") == h.Field("Secret/db", ".data.password"), false)
}

func TestSharedPasswordIsTheSameInEveryBranch(t *testing.T) {
	h := harness.New(t)
	writeChart(h, passwordTemplates)
	flags := []string{"--isolate", "--set", "fullnameOverride=db", "--share", "Secret/db"}
	deployChart(h, "a", flags...).Succeeds()
	password := h.Field("Secret/db", ".data.password")
	deployChart(h, "b", flags...).Succeeds()
	destroy(h, "a", "--delete-data").Succeeds()
	h.Expect("Secret/db", ".data.password", password)
}

func TestTwoBranchesCannotTakeOneName(t *testing.T) {
	h := harness.New(t)
	writeChart(h, passwordTemplates)
	deployChart(h, "a", "--isolate", "--name", "x").Succeeds()
	destroy(h, "a").Succeeds().Did(result.Kept, "Secret/x-shop")
	refuses(t, h, func() *harness.Output { return deployChart(h, "b", "--isolate", "--name", "x") }, "Secret/x-shop", "branch=a")
}
