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
	"open-quote.yaml":      `stringData: {token: "` + plainCanary + "\n",
	"tab.yaml":             "stringData:\n\ttoken: " + plainCanary + "\n",
	"colon.yaml":           "stringData:\n  token: " + plainCanary + ": " + plainCanary + "\n",
	"alias.yaml":           "stringData:\n  token: *" + plainCanary + "\n",
	"tag.yaml":             "stringData:\n  token: !!int " + plainCanary + "\n",
	"escape.yaml":          `stringData: {token: "\q` + plainCanary + `"}` + "\n",
	"twice.yaml":           "stringData:\n  token: " + plainCanary + "\n  token: " + shortCanary + "\n",
	"number.yaml":          "stringData: {token: " + numericCanary + "}\n",
	"list.yaml":            "stringData: {token: [" + plainCanary + "]}\n",
	"map.yaml":             "stringData: {token: {inner: " + plainCanary + "}}\n",
	"scalar.yaml":          "stringData: " + plainCanary + "\n",
	"not-base64.yaml":      "data: {token: '" + canary + "'}\n",
	"short.yaml":           "data: {token: " + shortCanary + "!}\n",
	"stray-document.yaml":  "---\n" + plainCanary + "\n",
	"unclosed.yaml.tmpl":   "stringData: {token: " + plainCanary + "{{ }\n",
	"function.yaml.tmpl":   `stringData: {token: {{ "` + plainCanary + `" | nosuch }} }` + "\n",
	"argument.yaml.tmpl":   `stringData: {token: {{ "` + plainCanary + `" | indent "x" }} }` + "\n",
	"wrong-type.yaml.tmpl": `stringData: {token: {{ indent "` + plainCanary + `" "x" }} }` + "\n",
	"binding.yaml.tmpl":    "stringData: {token: {{ .password | mustFromJson }} }\n",
	"ruby.yaml.erb":        `stringData: {token: <%= "` + plainCanary + `".reverse %> }` + "\n",
}

func TestCanaryInBrokenManifests(t *testing.T) {
	inEachMode(t, false, func(c *cage) {
		files := slices.Sorted(maps.Keys(brokenSecrets))
		for _, file := range files {
			name, _, _ := strings.Cut(file, ".")
			c.WriteText("app/"+file, strings.Replace(secretHead, "NAME", name, 1)+brokenSecrets[file])
		}
		c.WriteText("app/comma.json", `{"kind": "Secret", "stringData": {"token": "`+plainCanary+`" "other": `+plainCanary+`}}`)
		args := deployArgs("--bindings", "password="+plainCanary)
		for _, command := range []string{"validate", "diff", "deploy", "global-deploy"} {
			c.run(1, command, args...).Has("comma.json").Has(files...)
		}
		c.run(1, "render", args...).Prints("")

		c.WriteText("bindings.yaml", "password: \""+plainCanary+"\n")
		for _, bindings := range []string{"@bindings.yaml", `{"password": "` + plainCanary, "password=x," + plainCanary} {
			c.run(1, "deploy", deployArgs("--bindings", bindings)...).Has("bindings")
		}
		if names := c.Names("Secret", ""); len(names) > 0 {
			c.t.Fatalf("a refused deploy made %v", names)
		}
	})
}

func TestCanaryInBrokenEjson(t *testing.T) {
	inEachMode(t, false, func(c *cage) {
		key, wrong := c.NewKey(), c.NewKey()
		c.traces = append(c.traces, traces(key.Private, wrong.Private)...)
		entry := func(fields string) string {
			return `{"api": {"_type": "Opaque", "_labels": {"_branch": "a"}, ` + fields + `}}`
		}
		raw := func(secrets string) string {
			return `{"_public_key": "` + key.Public + `", "kubernetes_secrets": ` + secrets + `}`
		}
		good := key.Secrets(entry(`"data": {"token": "` + plainCanary + `"}`))
		broken := map[string]string{
			"syntax.ejson":      raw(entry(`"data": {"_token": ` + plainCanary + `}`)),
			"unencrypted.ejson": raw(entry(`"data": {"token": "` + plainCanary + `"}`)),
			"number.ejson":      raw(entry(`"data": {"token": ` + numericCanary + `}`)),
			"not-a-box.ejson":   raw(entry(`"data": {"token": "EJ[1:` + plainCanary + `]"}`)),
			"nested.ejson":      key.Secrets(entry(`"data": {"token": {"inner": "` + plainCanary + `"}}`)),
			"scalar.ejson":      key.Secrets(entry(`"data": "` + plainCanary + `"`)),
			"entry.ejson":       key.Secrets(`{"api": "` + plainCanary + `"}`),
			"key-name.ejson":    key.Secrets(entry(`"data": {"bad key": "` + plainCanary + `"}`)),
			"unlabelled.ejson":  key.Secrets(`{"bare": {"_type": "Opaque", "data": {"token": "` + plainCanary + `"}}}`),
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
