package sources_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
	"github.com/kdeploy/kdeploy/test/support/testcluster"
)

func TestChartsPasswordSurvivesARedeploy(t *testing.T) {
	h := harness.New(t)
	copyFixture(t, h, "password-chart", "chart")
	h.Run("deploy", chartAs("a")...).Succeeds().Lacks("warning")
	before := h.Snapshot("")
	h.Run("deploy", chartAs("a")...).Succeeds()
	h.Run("diff", chartAs("a", "--exit-code")...).Succeeds()
	before.Unchanged()

	h.Run("deploy", chartAs("b")...).Succeeds()
	if passwordIn(t, h, "a-db") == passwordIn(t, h, "b-db") {
		t.Error("two branches have one password")
	}
}

func TestChartsPasswordSurvivesAFullnameOverride(t *testing.T) {
	h := harness.New(t)
	copyFixture(t, h, "password-chart", "chart")
	h.Run("deploy", chartAs("a", "--set", "fullnameOverride=db")...).Succeeds()
	password, before := passwordIn(t, h, "db"), h.Snapshot("")
	h.Run("deploy", chartAs("a", "--set", "fullnameOverride=db")...).Succeeds()
	h.Run("deploy", chartAs("b", "--set", "fullnameOverride=db")...).Fails("Secret/db", "branch=a")
	before.Unchanged()

	// Even a branch that takes the Secret over is never shown the other's password.
	h.Run("deploy", chartAs("b", "--set", "fullnameOverride=db", "--adopt")...).Succeeds()
	if passwordIn(t, h, "db") == password {
		t.Error("branch b was given branch a's password")
	}
}

func TestChartsPasswordSurvivesTwoFirstDeploysThatRace(t *testing.T) {
	h := harness.New(t)
	copyFixture(t, h, "password-chart", "chart")
	release := make(chan struct{})
	writesSecret := func(r proxy.Request) bool { return r.IsWrite() && r.Resource == "secrets" }
	held, p := h.WithProxy(proxy.When(writesSecret, proxy.Block(release)))
	first := held.Start("deploy", chartAs("a")...)
	h.Eventually("the first deploy to send its Secret", func() bool { return len(p.Requests(writesSecret)) > 0 })

	// By the time that it waits for the lock, the second has found no Secret and made a password of its own.
	second := h.Start("deploy", chartAs("a", "-o", "json")...).WaitFor("which is locked by")
	close(release)
	first.Wait().Succeeds()
	second.Wait().Succeeds().Did(result.Unchanged, "ConfigMap/a-db", "Secret/a-db")
}

func TestChartsPasswordSurvivesADestroyThatKeepsData(t *testing.T) {
	h := harness.New(t)
	copyFixture(t, h, "password-chart", "chart")
	h.Write("chart/templates/kept.yaml", harness.ConfigMap("kept").Annotations("helm.sh/resource-policy=keep"))
	h.Run("deploy", chartAs("a")...).Succeeds()
	password := passwordIn(t, h, "a-db")

	h.Run("destroy", "-l", "branch=a", "--yes", "-o", "json").Succeeds().Did(result.Kept, "ConfigMap/kept", "Secret/a-db")
	h.Absent("ConfigMap/a-db")
	h.Run("deploy", chartAs("a")...).Succeeds()
	check.Equal(t, "password", passwordIn(t, h, "a-db"), password)

	h.Run("destroy", "-l", "branch=a", "--yes", "--delete-data").Succeeds()
	h.Absent("Secret/a-db", "ConfigMap/kept")
}

func TestLookupReadsWhatTheChartDoesNotMakeAndMasksIt(t *testing.T) {
	h := harness.New(t)
	h.Write("shared.yaml", harness.Secret("payments", "password="+canary).Labels("shared=true"))
	h.Run("deploy", "-f", "shared.yaml", "-l", "shared=true").Succeeds()
	const read = `(required "payments is missing" (lookup "v1" "Secret" .Release.Namespace "payments").data).password | b64dec`
	writeChart(h, configMap("copy", "{{ "+read+" }}")+"{{ if .Values.broken }}{{ "+read+" | fail }}{{ end }}")
	h.WriteText("chart/templates/NOTES.txt", "Log in\nwith {{ "+read+" }}")

	secret := []string{canary, harness.Base64(canary)}
	h.Run("diff", chartAs("a")...).Succeeds("value: [redacted]").Lacks(secret...)
	h.Run("deploy", chartAs("a", "--set", "broken=true", "-o", "json")...).Fails("[redacted]").Lacks(secret...)
	h.Run("deploy", chartAs("a")...).Succeeds("Log in\nwith [redacted]").Lacks(secret...)
	h.Expect("ConfigMap/copy", ".data.value", canary)
}

func TestLookupThatFailsIsNoMissingSecret(t *testing.T) {
	h := harness.New(t)
	copyFixture(t, h, "password-chart", "chart")
	h.Run("deploy", chartAs("a")...).Succeeds()
	viewer := h.WithRole("view")
	before := h.Snapshot("")
	viewer.Run("deploy", chartAs("a")...).Fails("chart/templates/secret.yaml:2", "lookup is refused")
	before.Unchanged()
}

func TestChartSeesTheClusterAndWhetherTheStackHasSucceeded(t *testing.T) {
	h := harness.New(t)
	crd := h.InstallCRD("Cart")
	version, err := h.Client.Discovery().ServerVersion()
	check.NoError(t, err)
	writeChart(h, configMap("seen", `{{ .Release.IsInstall }} {{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.APIVersions.Has "`+crd.Group+`/v1/Cart" }}`))
	h.Write("task.yaml", harness.Task("migrate").Does("exit 1"))
	h.Run("deploy", chartAs("a", "-f", "task.yaml")...).Fails()
	for _, isInstall := range []string{"true", "false"} {
		h.Run("deploy", chartAs("a")...).Succeeds()
		h.Expect("ConfigMap/seen", ".data.value", isInstall+" "+version.GitVersion+" true")
	}

	// A stack that kubectl applied has no record, so only its live objects show that this is not an install. Stdin can be read only once.
	other := h.InNewNamespace()
	other.Write("old.yaml", harness.ConfigMap("old").Labels("branch=a"))
	other.Kubectl("apply", "-f", "old.yaml").Succeeds()
	other.WithStdin(h.YAML(harness.ConfigMap("old"))).Run("deploy", chartAs("a", "-f", "-")...).Succeeds()
	other.Expect("ConfigMap/seen", ".data.value", "false "+version.GitVersion+" true")
}

func TestRandomSecretDrawsAWarning(t *testing.T) {
	h := harness.New(t)
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: api}\nstringData:\n  user: shop\n  token: {{ randAlphaNum 20 | quote }}\n"
	writeChart(h, secret)
	h.WriteText("secret.yaml.tmpl", secret)
	h.Run("deploy", chartAs("a")...).Succeeds(`chart/templates/all.yaml:6: Secret/api: key "token" gets a new value`, "`lookup`").Lacks(`"user"`)
	h.Kdeploy("validate", "-f", "secret.yaml.tmpl").Succeeds(`secret.yaml.tmpl:6: Secret/api: key "token" gets a new value`).Lacks(`"user"`)
}

func TestTakingOverFromHelmKeepsThePasswordAndWarns(t *testing.T) {
	h := harness.New(t)
	copyFixture(t, h, "password-chart", "chart")
	h.StartProgram(program(t, testcluster.Helm), "install", "a", "chart").Wait().Succeeds()
	password := passwordIn(t, h, "a-db")
	h.Run("deploy", chartAs("a", "--adopt")...).Succeeds("`helm uninstall` would delete", "kubectl delete secret -n "+h.Namespace+" -l owner=helm,name=a")
	check.Equal(t, "password", passwordIn(t, h, "a-db"), password)

	h.Kubectl("delete", "secret", "-n", h.Namespace, "-l", "owner=helm,name=a").Succeeds()
	h.Run("deploy", chartAs("a")...).Succeeds().Lacks("helm uninstall")
}

func TestWhatHelmAcceptsDeploys(t *testing.T) {
	h := harness.New(t)
	writeChart(h, configMap("twice", "first\n  value: last")+"---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: blank\n  labels:\n    tier:\ndata:\n  password: {{ b64enc \"\" }}\n")
	h.Run("deploy", chartAs("a")...).Succeeds(`duplicate key "value"`)
	h.Expect("ConfigMap/twice", ".data.value", "last")
	h.Expect("Secret/blank", ".data", `{"password":""}`)
	before := h.Snapshot("")
	h.Run("deploy", chartAs("a")...).Succeeds()
	before.Unchanged()
}

func TestSecretThatAChartMakesOnlyOnceStaysTheBranchsOwn(t *testing.T) {
	h := harness.New(t)
	copyFixture(t, h, "secret-once", "chart")
	h.Run("deploy", chartAs("a", "--isolate", "-o", "json")...).Succeeds().Did(result.Created, "Secret/a-key", "ServiceAccount/a-app")
	before := h.Snapshot("")
	h.Run("deploy", chartAs("a", "--isolate")...).Succeeds()
	before.Unchanged()
}

func TestLookupOfAnObjectBesideTheChartReadsOnlyTheBranchsOwn(t *testing.T) {
	h := harness.New(t)
	writeChart(h, configMap("app", `'{{ (lookup "v1" "ConfigMap" .Release.Namespace "db" | dig "data" "value" "none") }}'`))
	h.WriteText("db.yaml", configMap("db", "mains"))
	h.Run("deploy", "-f", "db.yaml", "-l", "branch=main", "--fill-labels").Succeeds()
	h.Run("deploy", chartAs("a", "--isolate", "-f", "db.yaml")...).Succeeds()
	h.Expect("ConfigMap/a-app", ".data.value", "none")
}

func TestReleaseNameIsRemembered(t *testing.T) {
	h := harness.New(t)
	copyFixture(t, h, "password-chart", "chart")
	h.Run("deploy", chartAs("a", "--release-name", "shop")...).Succeeds()
	before := h.Snapshot("")
	h.Run("deploy", chartAs("a")...).Fails("--release-name shop")
	before.Unchanged()
}
