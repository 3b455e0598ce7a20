package faults_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

const secretHead = "apiVersion: v1\nkind: Secret\nmetadata: {name: NAME, labels: {branch: a}}\n"

// brokenSecrets are the ends of manifests that cannot be parsed or cannot be accepted.
var brokenSecrets = map[string]string{
	"open-quote.yaml":      `stringData: {token: "` + plainSecret + "\n",
	"tab.yaml":             "stringData:\n\ttoken: " + plainSecret + "\n",
	"colon.yaml":           "stringData:\n  token: " + plainSecret + ": " + plainSecret + "\n",
	"alias.yaml":           "stringData:\n  token: *" + plainSecret + "\n",
	"tag.yaml":             "stringData:\n  token: !!int " + plainSecret + "\n",
	"escape.yaml":          `stringData: {token: "\q` + plainSecret + `"}` + "\n",
	"twice.yaml":           "stringData:\n  token: " + plainSecret + "\n  token: " + shortSecret + "\n",
	"number.yaml":          "stringData: {token: " + numericSecret + "}\n",
	"list.yaml":            "stringData: {token: [" + plainSecret + "]}\n",
	"map.yaml":             "stringData: {token: {inner: " + plainSecret + "}}\n",
	"scalar.yaml":          "stringData: " + plainSecret + "\n",
	"not-base64.yaml":      "data: {token: '" + secretValue + "'}\n",
	"short.yaml":           "data: {token: " + shortSecret + "!}\n",
	"stray-document.yaml":  "---\n" + plainSecret + "\n",
	"unclosed.yaml.tmpl":   "stringData: {token: " + plainSecret + "{{ }\n",
	"function.yaml.tmpl":   `stringData: {token: {{ "` + plainSecret + `" | nosuch }} }` + "\n",
	"argument.yaml.tmpl":   `stringData: {token: {{ "` + plainSecret + `" | indent "x" }} }` + "\n",
	"wrong-type.yaml.tmpl": `stringData: {token: {{ indent "` + plainSecret + `" "x" }} }` + "\n",
	"binding.yaml.tmpl":    "stringData: {token: {{ .password | mustFromJson }} }\n",
	"ruby.yaml.erb":        `stringData: {token: <%= "` + plainSecret + `".reverse %> }` + "\n",
}

func TestNoLeakFromBrokenManifests(t *testing.T) {
	inEachMode(t, false, func(c *leakDetector) {
		files := slices.Sorted(maps.Keys(brokenSecrets))
		for _, file := range files {
			name, _, _ := strings.Cut(file, ".")
			c.WriteText("app/"+file, strings.Replace(secretHead, "NAME", name, 1)+brokenSecrets[file])
		}
		c.WriteText("app/comma.json", `{"kind": "Secret", "stringData": {"token": "`+plainSecret+`" "other": `+plainSecret+`}}`)
		args := deployArgs("--bindings", "password="+plainSecret)
		for _, command := range []string{"validate", "diff", "deploy", "global-deploy"} {
			c.run(1, command, args...).Has("comma.json").Has(files...)
		}
		c.run(1, "render", args...).Prints("")

		c.WriteText("bindings.yaml", "password: \""+plainSecret+"\n")
		for _, bindings := range []string{"@bindings.yaml", `{"password": "` + plainSecret, "password=x," + plainSecret} {
			c.run(1, "deploy", deployArgs("--bindings", bindings)...).Has("bindings")
		}
		if names := c.Names("Secret", ""); len(names) > 0 {
			c.t.Fatalf("a refused deploy made %v", names)
		}
	})
}

func TestNoLeakFromBrokenEjson(t *testing.T) {
	inEachMode(t, false, func(c *leakDetector) {
		key, wrong := c.NewKey(), c.NewKey()
		c.encodings = append(c.encodings, encodings(key.Private, wrong.Private)...)
		entry := func(fields string) string {
			return `{"api": {"_type": "Opaque", "_labels": {"_branch": "a"}, ` + fields + `}}`
		}
		raw := func(secrets string) string {
			return `{"_public_key": "` + key.Public + `", "kubernetes_secrets": ` + secrets + `}`
		}
		good := key.Secrets(entry(`"data": {"token": "` + plainSecret + `"}`))
		broken := map[string]string{
			"syntax.ejson":      raw(entry(`"data": {"_token": ` + plainSecret + `}`)),
			"unencrypted.ejson": raw(entry(`"data": {"token": "` + plainSecret + `"}`)),
			"number.ejson":      raw(entry(`"data": {"token": ` + numericSecret + `}`)),
			"not-a-box.ejson":   raw(entry(`"data": {"token": "EJ[1:` + plainSecret + `]"}`)),
			"nested.ejson":      key.Secrets(entry(`"data": {"token": {"inner": "` + plainSecret + `"}}`)),
			"scalar.ejson":      key.Secrets(entry(`"data": "` + plainSecret + `"`)),
			"entry.ejson":       key.Secrets(`{"api": "` + plainSecret + `"}`),
			"key-name.ejson":    key.Secrets(entry(`"data": {"bad key": "` + plainSecret + `"}`)),
			"unlabelled.ejson":  key.Secrets(`{"bare": {"_type": "Opaque", "data": {"token": "` + plainSecret + `"}}}`),
			"swapped.ejson":     strings.Replace(good, key.Public, key.Private[:63], 1),
		}
		for file, text := range broken {
			c.WriteText(file, text)
		}
		files := slices.Sorted(maps.Keys(broken))
		c.WriteText("good.ejson", good)

		plain := c.H
		c.H = plain.WithEnv(key.Env())
		for _, command := range []string{"validate", "deploy"} {
			c.run(1, command, append([]string{"-l", ours, "-f"}, files...)...).Has(files...)
		}
		for _, private := range []string{wrong.Private, key.Private + "zz"} {
			c.H = plain.WithEnv("EJSON_PRIVATE_KEY=" + private)
			c.run(1, "deploy", "-l", ours, "-f", "good.ejson").Has("key")
		}
		c.H = plain
		c.Create(harness.Secret("ejson-keys", key.Public+"="+wrong.Private))
		c.run(1, "deploy", "-l", ours, "-f", "good.ejson").Has("key")
		c.Absent("Secret/api")
	})
}
