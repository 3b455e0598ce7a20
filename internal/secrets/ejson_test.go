package secrets

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/Shopify/ejson"
	"github.com/google/go-cmp/cmp"

	"github.com/kdeploy/kdeploy/internal/redact"
	"github.com/kdeploy/kdeploy/internal/stack"
)

const canary = "hunter2canary"

type keyPair struct{ public, private string }

func newKeys(t testing.TB) keyPair {
	t.Helper()
	public, private, err := ejson.GenerateKeypair()
	if err != nil {
		t.Fatal(err)
	}
	return keyPair{public, private}
}

// plain is a file whose Secret "api" begins on line 3.
func (k keyPair) plain(fields string) string {
	return fmt.Sprintf("{\"_public_key\": %q,\n\"kubernetes_secrets\": {\n\"api\": {%s}}}", k.public, fields)
}

func (k keyPair) encrypted(t testing.TB, fields string) string {
	t.Helper()
	var out bytes.Buffer
	if _, err := ejson.Encrypt(strings.NewReader(k.plain(fields)), &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func (k keyPair) decrypt(t testing.TB, text string) Decrypted {
	return Decrypt(t.Context(), "secrets.ejson", []byte(text), Options{Keys: KeySource{PrivateKey: k.private}})
}

func TestDecrypt(t *testing.T) {
	keys := newKeys(t)
	var redactor redact.Redactor
	text := keys.encrypted(t, `"_type": "Opaque", "_note": "x", "_annotations": {"a/b": "c"},
		"data": {"_user": "admin", "__x": "", "cert": "-----BEGIN\r\n <é> {{ .raw }}\n"}`)
	got := Decrypt(t.Context(), "secrets.ejson", []byte(text), Options{Keys: KeySource{PrivateKey: keys.private}, Redactor: &redactor})
	if len(got.Problems)+len(got.Warnings) > 0 {
		t.Fatal(got.Problems, got.Warnings)
	}
	want := map[string]any{
		"apiVersion": "v1", "kind": "Secret", "type": "Opaque",
		"metadata": map[string]any{"name": "api", "annotations": map[string]any{"a/b": "c"}},
		"data":     map[string]any{"user": encode("admin"), "_x": "", "cert": encode("-----BEGIN\r\n <é> {{ .raw }}\n")},
	}
	if diff := cmp.Diff(want, got.Objects[0].Object); diff != "" {
		t.Error(diff)
	}
	if masked := redactor.Mask("-----BEGIN " + keys.private); masked != redact.Masked+" "+redact.Masked {
		t.Errorf("a value or the private key shows: %s", masked)
	}
}

func TestEverySpellingOfLabels(t *testing.T) {
	keys := newKeys(t)
	const rest = `"_type": "Opaque", "data": {"a": "b"}, "_labels": `
	for name, text := range map[string]string{
		"underscore": keys.encrypted(t, rest+`{"_branch": "x"}`),
		"encrypted":  keys.encrypted(t, rest+`{"branch": "x"}`),
		"plain":      strings.Replace(keys.encrypted(t, rest+`{"_branch": "x"}`), "_branch", "branch", 1),
		"string":     keys.encrypted(t, rest+`"{\"branch\": \"x\"}"`),
	} {
		got := keys.decrypt(t, text)
		if len(got.Problems) > 0 || !cmp.Equal(got.Objects[0].GetLabels(), map[string]string{"branch": "x"}) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestProblemsArePlacedAndQuoteNoValue(t *testing.T) {
	keys, other := newKeys(t), newKeys(t)
	const opaque = `"_type": "Opaque",` + "\n"
	for text, want := range map[string]string{
		keys.plain(opaque + `"data": {"a": "$"}`):                    `:4: Secret/api: data key "a" is not encrypted`,
		keys.plain(opaque + `"data": {"a": ["$"]}`):                  `:4: Secret/api: data key "a" holds a list`,
		keys.plain(opaque + `"data": "$"`):                           ":4: Secret/api: data is missing, empty or not a map",
		keys.plain(`"data": {"_a": "$"}`):                            ":3: Secret/api: _type is missing",
		keys.plain(opaque + `"data": {"_a": $}`):                     ":4: invalid JSON",
		keys.plain(opaque + `"data": {"_a": "$", "_a": "$"}`):        `:4: duplicate key "_a"`,
		keys.plain(opaque + `"data": {"_a": "$"}, "_labels": "a=b"`): ":4: Secret/api: _labels is neither",
		keys.encrypted(t, opaque+`"data": {"_a": "x", "a": "y"}`):    "with and without an underscore",
		keys.plain(`"_labels": {"_a": "x", "a": "y"}`):               `_labels has "a" twice`,
		`{"_public_key": "$"}`:                                       ":1: _public_key is missing or is not 64",
		`["$"]`:                                                      ":1: _public_key is missing",
		other.encrypted(t, opaque+`"data": {"a": "x"}`):              "$EJSON_PRIVATE_KEY holds a key that does not fit",
		strings.Replace(other.encrypted(t, opaque+`"data": {"a": "x"}`), other.public, keys.public, 1): `:4: Secret/api: data key "a" cannot be decrypted`,
	} {
		got := keys.decrypt(t, strings.ReplaceAll(text, "$", canary)).Problems.Error()
		if !strings.Contains(got, want) || strings.Contains(got, canary) || strings.Contains(got, keys.private) {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	keys := newKeys(t)
	for text, want := range map[string]string{
		fmt.Sprintf(`{"_public_key": %q}`, keys.public):                                               "has no kubernetes_secrets",
		keys.encrypted(t, `"_type": "Opaque", "data": {"a": "b"}, "labels": {}`):                      `did you mean "_labels"?`,
		strings.Replace(keys.encrypted(t, `"_type": "Opaque", "data": {"a": "b"}`), `"a"`, `"_a"`, 1): "stored still encrypted",
	} {
		if got := keys.decrypt(t, text); len(got.Problems) > 0 || !strings.Contains(got.Warnings.Error(), want) {
			t.Errorf("got %v and %v, want %q", got.Problems, got.Warnings, want)
		}
	}
}

func TestKeySources(t *testing.T) {
	keys, wrong, dir := newKeys(t), newKeys(t).private, t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, keys.public), []byte(keys.private+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	cluster := func(_ context.Context, public string) (string, error) {
		return map[string]string{keys.public: keys.private}[public], nil
	}
	forbidden := func(context.Context, string) (string, error) { return "", errors.New("forbidden") }
	text := []byte(keys.encrypted(t, `"_type": "Opaque", "data": {"a": "b"}`))
	for name, c := range map[string]struct {
		keys KeySource
		want string
	}{
		"variable first":    {KeySource{PrivateKey: keys.private, Cluster: forbidden}, ""},
		"then directory":    {KeySource{PrivateKey: wrong, Dir: dir, Cluster: forbidden}, ""},
		"then cluster":      {KeySource{PrivateKey: "nonsense", Dir: t.TempDir(), Cluster: cluster}, ""},
		"nowhere":           {KeySource{}, "no private key for public key " + keys.public},
		"cluster's refusal": {KeySource{Cluster: forbidden}, "Secret ejson-keys failed: forbidden"},
	} {
		got := Decrypt(t.Context(), "secrets.ejson", text, Options{Keys: c.keys})
		if c.want == "" && (len(got.Problems) > 0 || got.Objects[0].Field("data", "a") != encode("b")) || !strings.Contains(got.Problems.Error(), c.want) {
			t.Errorf("%s: got %v", name, got.Problems)
		}
	}
}

func TestWithoutAnOptionalKeyTheRestIsChecked(t *testing.T) {
	text := newKeys(t).encrypted(t, `"data": {"a": "b"}, "_labels": {"branch": "sealed"}`)
	got := Decrypt(t.Context(), "secrets.ejson", []byte(text), Options{Keys: KeySource{Optional: true}, Selector: stack.Selector{"branch": "x"}})
	if len(got.Problems) != 1 || !strings.Contains(got.Problems.Error(), "_type") {
		t.Errorf("problems: %v", got.Problems)
	}
	if len(got.Unchecked) != 1 || !strings.Contains(got.Unchecked[0], "encrypted labels") || got.Objects[0].GetLabels()["branch"] != "x" {
		t.Errorf("got %+v", got)
	}
}

func FuzzDecrypt(f *testing.F) {
	keys := newKeys(f)
	for _, seed := range []string{`"_type": "Opaque", "data": {"_a": "b"}`, `"_labels": "{\"a\": 1}", "data": {"a": "EJ[1:x]"}`, `"_annotations": {"_": null}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, fields string) {
		got := keys.decrypt(t, keys.plain(`"data": {"token": "`+canary+`"}}, "other": {`+fields))
		if all := got.Problems.Error() + got.Warnings.Error(); len(got.Problems) == 0 || strings.Contains(all, canary) && !strings.Contains(fields, canary) {
			t.Fatalf("unencrypted data must be refused and not shown: %q", all)
		}
		for _, secret := range got.Objects {
			if secret.Problem("", "", "metadata", "labels", "a").Line < 3 {
				t.Fatal("a Secret has lost its line")
			}
		}
	})
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
