package sources_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/testcluster"
)

// This age key was made for these tests, and protects nothing.
const (
	ageRecipient = "age15tnxm9pyuua8fatdc42ec2z0928we7mv5jv723dhrsrguspz8f4quk7w5d"
	ageIdentity  = "AGE-SECRET-KEY-1HYUCW5K0W2D9JVPA9VKN09UD3FDU23ZUP9RHAUH938F7QF2Q6FVSUJFL0W"
)

// withSOPS is h with sops on its PATH, and the key.
func withSOPS(t *testing.T, h *harness.H) *harness.H {
	t.Helper()
	return h.WithEnv("PATH="+filepath.Dir(program(t, testcluster.SOPS)), "SOPS_AGE_KEY="+ageIdentity)
}

func writeEncrypted(t *testing.T, h *harness.H, name, text string, flags ...string) (encrypted string) {
	t.Helper()
	h.WriteText(name, text)
	encrypted = h.StartProgram(program(t, testcluster.SOPS), append(append([]string{"--encrypt", "--age", ageRecipient}, flags...), name)...).Wait().Succeeds().Stdout
	h.WriteText(name, encrypted)
	return encrypted
}

func TestSOPSValuesAreDeployedAndNeverShown(t *testing.T) {
	for name, c := range map[string]struct {
		file, text string
		others     map[string]string
		flags      []string
	}{
		"manifest": {"app.yaml", configMap("app", canary), nil, []string{"-f", "app.yaml"}},
		"bindings": {"b.json", `{"db": [{"password": "` + canary + `"}]}`, map[string]string{"app.yaml.tmpl": configMap("app", "{{ (first .db).password }}")},
			[]string{"-f", "app.yaml.tmpl", "--bindings", "@b.json"}},
		"values":         {"values.yaml", "password: " + canary + "\n", nil, []string{"--chart", "chart", "--values", "values.yaml"}},
		"chart's values": {"chart/values.yaml", "password: " + canary + "\n", nil, []string{"--chart", "chart"}},
		"resource":       {"k/app.yaml", configMap("app", canary), map[string]string{"k/kustomization.yaml": "resources: [app.yaml]"}, []string{"-k", "k"}},
		"env file": {"k/app.env", "value=" + canary + "\n",
			map[string]string{"k/kustomization.yaml": "configMapGenerator: [{name: app, envs: [app.env], options: {disableNameSuffixHash: true}}]"}, []string{"-k", "k"}},
		"whole file": {"k/value", canary,
			map[string]string{"k/kustomization.yaml": "configMapGenerator: [{name: app, files: [value], options: {disableNameSuffixHash: true}}]"}, []string{"-k", "k"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := withSOPS(t, harness.New(t))
			writeChart(h, configMap("app", "{{ .Values.password }}"))
			for file, text := range c.others {
				h.WriteText(file, text)
			}
			writeEncrypted(t, h, c.file, c.text)
			h.Kdeploy(append([]string{"render"}, c.flags...)...).Fails("encrypted in "+c.file, "kdeploy diff").Lacks(canary).Prints("")
			h.Run("diff", append(c.flags, "--summary", "diff.md")...).Succeeds("kind: ConfigMap", "name: app", "value: [redacted]").Lacks(canary)
			h.Run("deploy", c.flags...).Succeeds("ConfigMap/app").Lacks(canary)
			h.Expect("ConfigMap/app", ".data.value", canary)
			for _, dir := range []string{h.Dir, h.Home} {
				check.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
					if text, _ := os.ReadFile(path); strings.Contains(string(text), canary) {
						t.Errorf("%s holds the value", path)
					}
					return err
				}))
			}
		})
	}
}

func TestRenderRefusesOnlyWhatWouldShowAnEncryptedValue(t *testing.T) {
	h := withSOPS(t, harness.New(t))
	writeEncrypted(t, h, "values.yaml", "host: shop.example\npin: x7\npassword: "+canary+"\n", "--encrypted-regex", "^p")
	render := func(template string) *harness.Output {
		writeChart(h, template)
		return h.Kdeploy("render", "--chart", "chart", "--values", "values.yaml").Lacks(canary)
	}
	render(configMap("app", "{{ .Values.host }}")).Succeeds("value: shop.example")
	render(configMap("app", `{{ print "user:" .Values.password | b64enc }}`)).Fails("encrypted in values.yaml")
	render("apiVersion: v1\nkind: Secret\nmetadata: {name: app}\ndata:\n  pin: {{ .Values.pin | b64enc }}").Fails("Secret/app", "encrypted in values.yaml")
	render("{{ fail .Values.password }}").Fails("[redacted]")
}

func TestSOPSFileThatCannotBeDecryptedIsRefused(t *testing.T) {
	h := withSOPS(t, harness.New(t))
	encrypted := writeEncrypted(t, h, "app.yaml", configMap("app", canary), "--encrypted-regex", "^data$")
	before := h.Snapshot("")
	h.WithEnv("PATH="+h.Home).Run("deploy", "-f", "app.yaml").Fails("app.yaml", "sops program is not on PATH")
	h.WithEnv("SOPS_AGE_KEY=").Run("deploy", "-f", "app.yaml").Fails("app.yaml: sops has no key")
	h.WithStdin(strings.Replace(encrypted, "name: app", "name: other", 1)).Run("deploy", "-f", "-").Fails("changed after sops encrypted it").Lacks(canary)
	before.Unchanged()

	h.WithStdin(strings.ReplaceAll(encrypted, "\n", "\r\n")).Run("deploy", "-f", "-").Succeeds()
	h.Expect("ConfigMap/app", ".data.value", canary)
}

func TestDiffMasksAnEncryptedValueThatYAMLWouldFoldOrQuote(t *testing.T) {
	h := withSOPS(t, harness.New(t))
	writeEncrypted(t, h, "app.yaml", configMap("app", strings.Repeat("correct horse ", 10)+canary)+`  quoted: "it's: `+canary+`"`+"\n")
	h.Run("diff", "-f", "app.yaml").Succeeds("value: [redacted]").Lacks(canary, "horse")
}

func TestSOPSValueStaysMaskedWhenItsHostIsRewritten(t *testing.T) {
	h := withSOPS(t, harness.New(t))
	writeChart(h, configMap("app", "{{ .Values.url }}")+"---\napiVersion: v1\nkind: Service\nmetadata: {name: db}\nspec: {clusterIP: None}\n")
	writeEncrypted(t, h, "values.yaml", "url: postgres://app:"+canary+"@db:5432/app\n")
	flags := chartAs("a", "--isolate", "--values", "values.yaml")
	h.Kdeploy(append([]string{"render"}, flags...)...).Fails("encrypted in values.yaml").Lacks(canary)
	h.Run("diff", flags...).Succeeds("host names rewritten").Lacks(canary, "5432")
	h.Run("deploy", flags...).Succeeds().Lacks(canary)
	h.Expect("ConfigMap/a-app", ".data.value", "postgres://app:"+canary+"@a-db:5432/app")
}
