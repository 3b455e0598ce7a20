package deploy_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func generating(keys string, data ...string) *harness.Manifest {
	return harness.Secret("db", data...).Annotations("kdeploy/generate=" + keys)
}

// generatedValue expects a key of Secret/db to have been generated, and returns its value.
func generatedValue(t *testing.T, h *harness.H, key string) string {
	t.Helper()
	value := string(harness.Typed[corev1.Secret](h, "Secret/db").Data[key])
	if !regexp.MustCompile(`^[A-Za-z0-9]{32}$`).MatchString(value) {
		t.Fatalf("%s is %q", key, value)
	}
	if strings.Contains(h.Field("Secret/db", lastAppliedPath), harness.Base64(value)) {
		t.Errorf("the last-applied annotation has the value of %s", key)
	}
	return value
}

func TestGeneratedValueIsKeptWhateverTheTemplateSays(t *testing.T) {
	for _, method := range []string{"", "create", "replace", "replace-force"} {
		for _, flags := range [][]string{nil, {"--server-side"}} {
			t.Run(fmt.Sprint(method, flags), func(t *testing.T) {
				h := harness.New(t)
				version := func(secret *harness.Manifest) *harness.Output {
					if method != "" {
						secret.Annotations("kdeploy/deploy-method-override=" + method)
					}
					return deploy(h, objects{secret}, flags...).Succeeds()
				}
				version(harness.Secret("db", "user=shop", "old=from-before", "password="))
				version(generating("old,password", "user=shop", "old=other", "password=ignored")).Did(result.Configured, "Secret/db")
				password := generatedValue(t, h, "password")

				version(generating("old,password", "user=shop", "password=ignored too")).Did(result.Unchanged, "Secret/db")
				version(generating("old,password")).Did(result.Replaced)
				version(generating("old,password,key", "user=admin"))
				if generatedValue(t, h, "key") == password {
					t.Error("two keys have the same value")
				}
				h.Expect("Secret/db", ".data.old", harness.Base64("from-before"))
				check.Equal(t, "the password", generatedValue(t, h, "password"), password)
				kept(t, h, h.Run("destroy", "-l", ours, "--yes", "-o", "json").Succeeds(), "Secret/db", "it holds data")
			})
		}
	}
}

func TestGeneratedSecretStaysWithTheData(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{generating("password,dropped"), placeholder()}).Succeeds()
	dropped := generatedValue(t, h, "dropped")
	deploy(h, objects{generating("password", "user=shop"), placeholder()}).Succeeds()
	check.Equal(t, "the key that left the annotation", generatedValue(t, h, "dropped"), dropped)

	h.Patch("Secret/db", "data: {password: null}")
	deploy(h, objects{generating("password", "user=shop"), placeholder()}).Succeeds()
	password := generatedValue(t, h, "password")

	kept(t, h, deploy(h, objects{placeholder()}).Succeeds(), "Secret/db", "it holds data")
	h.Run("destroy", "-l", ours, "--yes").Succeeds()
	immutable := func(user string) objects {
		return objects{generating("password", "user="+user).Annotations(replaceForce).Merge("immutable: true")}
	}
	deploy(h, immutable("shop")).Succeeds()
	deploy(h, immutable("shop")).Succeeds().Did(result.Unchanged, "Secret/db")
	refused(t, deploy(h, immutable("admin")), "it holds data")
	deploy(h, immutable("admin"), "--delete-data").Succeeds().Did(result.Replaced, "Secret/db")
	check.Equal(t, "the password", generatedValue(t, h, "password"), password)

	h.Run("destroy", "-l", ours, "--yes", "--delete-data").Succeeds()
	h.Absent("Secret/db")
}

func TestFirstDeploysThatRaceAgreeOnOneGeneratedValue(t *testing.T) {
	for _, flags := range [][]string{nil, {"--server-side"}} {
		t.Run(fmt.Sprint(flags), func(t *testing.T) {
			h := harness.New(t)
			start := func(h *harness.H, branch string) *harness.Process {
				h.Write(branch+".yaml", generating("password").Annotations(shared), scaledToZero("web").SecretEnv("X", "db", "password"))
				return h.Start("deploy", append([]string{"-f", branch + ".yaml", "-l", "branch=" + branch, "--isolate", "--roll-on-config", "-o", "json"}, flags...)...)
			}
			creates := func(r proxy.Request) bool { return r.IsStackWrite() && r.Resource == "secrets" }
			release := make(chan struct{})
			held, p := h.WithProxy(proxy.When(creates, proxy.Block(release)))
			loser := start(held, "a")
			h.Eventually("the Secret to be on its way", func() bool { return len(p.Requests(creates)) > 0 })
			start(h, "b").Wait().Succeeds()
			password := generatedValue(t, h, "password")
			close(release)
			loser.Wait().Succeeds()

			check.Equal(t, "the password", generatedValue(t, h, "password"), password)
			before := h.Snapshot("")
			start(h, "a").Wait().Succeeds()
			start(h, "b").Wait().Succeeds()
			before.Unchanged()
		})
	}
}

func TestRandomPasswordThatDestroyWouldLoseDrawsAWarning(t *testing.T) {
	h := harness.New(t)
	h.Write("app/pvc.yaml", harness.PVC("data", "").Labels(ours).Annotations("kdeploy/predeployed=false"))
	flags := []string{"-f", "app", "-l", ours, "--no-verify-result"}
	write := func(secret *harness.Manifest) {
		h.WriteText("app/db.yaml.tmpl", strings.Replace(h.YAML(secret.Labels(ours).Annotations(createOnly)), "RANDOM", "{{ randAlphaNum 20 | quote }}", 1))
	}
	write(harness.Secret("db", "password=RANDOM"))
	h.Run("deploy", flags...).Succeeds(`Secret/db: key "password" is random, and destroy would delete it`, "kdeploy/generate")
	h.Kdeploy("validate", "-f", "app/db.yaml.tmpl").Succeeds().Lacks("is random", "written only once", "gets a new value")
	h.Run("destroy", "-l", ours, "--dry-run").Succeeds("Secret/db: it was written only once", "kdeploy/generate")
	h.Run("destroy", "-l", ours, "--dry-run", "--delete-data").Succeeds().Lacks("is random", "written only once", "gets a new value")
	password := h.Field("Secret/db", ".data.password")

	write(generating("password", "password=RANDOM"))
	h.Run("deploy", flags...).Succeeds().Lacks("is random", "written only once", "gets a new value")
	h.Run("destroy", "-l", ours, "--yes").Succeeds().Lacks("is random", "written only once", "gets a new value")
	h.Run("deploy", flags...).Succeeds()
	h.Expect("Secret/db", ".data.password", password)
}
