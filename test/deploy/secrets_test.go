package deploy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

const password = "correct-horse-battery"

func ejsonEntry(name, labels string) string {
	return fmt.Sprintf(`%q: {"_type": "Opaque", "_labels": %s, "data": {"token": %q}}`, name, labels, password)
}

func TestEjsonInEverySpellingDeploysPrunesAndMismatches(t *testing.T) {
	h := harness.New(t)
	key := h.NewKey()
	h = h.WithEnv(key.Env())
	write := func(branch string) {
		text := key.Secrets("{" + strings.Join([]string{
			ejsonEntry("underscore", `{"_branch": "`+branch+`"}`),
			ejsonEntry("encrypted", `{"branch": "`+branch+`"}`),
			ejsonEntry("plain", `{"_UNPROTECTED": "`+branch+`"}`),
			ejsonEntry("string", `"{\"branch\": \"`+branch+`\"}"`),
		}, ",") + "}")
		h.WriteText("app/secrets.ejson", strings.Replace(text, "_UNPROTECTED", "branch", 1))
	}
	all := []string{"Secret/underscore", "Secret/encrypted", "Secret/plain", "Secret/string"}
	run := func(flags ...string) *harness.Output {
		return h.Run("deploy", append([]string{"-f", "app", "-l", ours, "-o", "json"}, flags...)...).Lacks(password, harness.Base64(password))
	}

	write("b")
	h.Write("app/wrong.yaml", harness.ConfigMap("wrong").Labels(theirs))
	refused(t, run(), append([]string{"ConfigMap/wrong", `"_labels": {"_branch": "a"}`}, all...)...)
	h.Absent(all...)

	write("a")
	h.Remove("app/wrong.yaml")
	run("--labels", "team=red").Succeeds().Did(result.Created, all...)
	for _, ref := range all {
		h.Expect(ref, ".data.token", harness.Base64(password))
		h.Expect(ref, ".metadata.labels", `{"branch":"a","name":"`+strings.TrimPrefix(ref, "Secret/")+`","team":"red"}`)
	}
	run("--labels", "team=red").Succeeds().Did(result.Unchanged, all...)

	h.WriteText("app/secrets.ejson", key.Secrets("{"+ejsonEntry("new", `{"_branch": "a"}`)+"}"))
	run("--no-prune").Succeeds()
	h.Present(all...)
	run("--max-prune", "4").Succeeds().Did(result.Pruned, all...)
	h.Absent(all...)
}

func TestEachKeySourceDecrypts(t *testing.T) {
	h := harness.New(t)
	key := h.NewKey()
	h.WriteText("secrets.ejson.tmpl", key.Secrets("{"+ejsonEntry("{{ .branch }}-api", `{"_branch": "{{ .branch }}"}`)+"}"))
	run := func(h *harness.H, branch string, flags ...string) *harness.Output {
		return h.Run("deploy", append([]string{"-f", "secrets.ejson.tmpl", "-l", "branch=" + branch}, flags...)...).Lacks(key.Private, password)
	}
	run(h, "none").Fails("no private key", "EJSON_PRIVATE_KEY", "ejson-keys")
	run(h.WithEnv(key.Env()), "variable").Succeeds()
	run(h, "flag", "--ejson-keydir", key.Dir).Succeeds()
	run(h.WithEnv("EJSON_KEYDIR="+key.Dir), "keydir").Succeeds()
	kubectlApply(h, objects{key.Secret().Labels("branch=cluster")})
	kept(t, h, run(h, "cluster", "--delete-data", "-o", "json").Succeeds(), "Secret/ejson-keys", "it holds the ejson keys")

	h.Absent("Secret/none-api")
	for _, branch := range []string{"variable", "flag", "keydir", "cluster"} {
		h.Expect("Secret/"+branch+"-api", ".data.token", harness.Base64(password))
	}
}

func TestEjsonDataIsExactAndOwnedLikeAnyObject(t *testing.T) {
	h := harness.New(t)
	one, two := h.NewKey(), h.NewKey()
	h = h.WithEnv(one.Env(), "EJSON_KEYDIR="+two.Dir)
	const certificate = "-----BEGIN-----\r\n  {{ .branch }} é\t\n-----END-----\n\n"
	write := func(branch string) {
		h.WriteText("one/secrets.ejson", one.Secrets(fmt.Sprintf(
			`{"tls": {"_type": "Opaque", "_labels": {"_branch": %q}, "data": {"_user": "shop", "cert": %q}}}`, branch, certificate)))
		h.WriteText("two/secrets.ejson", two.Secrets("{"+ejsonEntry("api-"+branch, `{"_branch": "`+branch+`"}`)+"}"))
	}
	write("a")
	h.Run("deploy", "-f", "one", "two", "-l", ours).Succeeds()
	h.Expect("Secret/tls", ".data", fmt.Sprintf(`{"cert":%q,"user":%q}`, harness.Base64(certificate), harness.Base64("shop")))
	h.Present("Secret/api-a")

	before := h.Snapshot("")
	write("b")
	h.Run("deploy", "-f", "one", "two", "-l", theirs).Fails("secrets.ejson:", "Secret/tls", "it belongs to stack branch=a")
	h.WriteText("two/secrets.ejson", `{"_public_key": "`+two.Public+`", "kubernetes_secrets": {`+ejsonEntry("api-a", `{"_branch": "a"}`)+"}}")
	h.Run("deploy", "-f", "two", "-l", ours).Fails(`"token"`, "encrypt").Lacks(password)
	before.Unchanged()
}

func TestKeyRemovedFromStringDataLeavesTheSecret(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.Secret("ours", "old=1", "new=2")}).Succeeds()
	kubectlApply(h, objects{harness.Secret("kubectls", "old=1", "new=2").Labels(ours)}, "--server-side")
	deploy(h, objects{harness.Secret("ours", "new=2"), harness.Secret("kubectls", "new=2")}).Succeeds()
	h.Expect("Secret/ours", ".data", `{"new":"Mg=="}`)
	h.Expect("Secret/kubectls", ".data", `{"new":"Mg=="}`)
}

func TestNoErrorShowsASecretValue(t *testing.T) {
	h := harness.New(t).WithEnv("DEBUG=1")
	const old, number = "former-passphrase", "80551234567"
	kubectlApply(h, objects{harness.Secret("api", "token="+old).Labels(ours)})
	api := func() *harness.Manifest { return harness.Secret("api", "token="+password).Labels(ours) }
	before := h.Snapshot("")
	for name, c := range map[string]struct{ text, want string }{
		"number":         {h.YAML(api().Merge("stringData: {pin: " + number + "}")), "pin"},
		"broken YAML":    {h.YAML(api()) + "  other: \"" + password + "\n", "invalid YAML"},
		"unknown field":  {h.YAML(api().Merge("strngData: {a: b}")), "strngData"},
		"wrong type":     {h.YAML(api().Merge("immutable: perhaps")), "immutable"},
		"immutable type": {h.YAML(api().Merge("type: kubernetes.io/dockerconfigjson").Merge("stringData: {.dockerconfigjson: " + password + "}")), "type"},
		"bad neighbour":  {h.YAML(api(), scaledToZero("web").Labels(ours).Replicas(-7)), "spec.replicas: Invalid value: -7: must be greater than or equal to 0"},
	} {
		t.Run(name, func(t *testing.T) {
			h.WriteText("app.yaml", c.text)
			h.For(t).Run("deploy", "-f", "app.yaml", "-l", ours, "-o", "json").Fails(c.want).Lacks(old, harness.Base64(old), password, harness.Base64(password), number)
		})
	}
	before.Unchanged()
	h.Write("app.yaml", api())
	h.Run("diff", "-f", "app.yaml", "-l", ours).Succeeds("token").Lacks(old, harness.Base64(old), password, harness.Base64(password))
}
