package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
)

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestMask(t *testing.T) {
	var r Redactor
	for _, value := range []string{"s3cr3t-token", "token-overlap", "pass", "abc", "true", "False", "staging", "newline-ended\n", "line one is long\n  x\n  line two is long\n"} {
		r.Add(value)
	}
	r.Public("staging")
	for text, want := range map[string]string{
		"xs3cr3t-tokenx":             "x[redacted]x",
		"s3cr3t-token-overlap":       "[redacted]",
		"pass, passed, bypass, pass": "[redacted], passed, bypass, [redacted]",
		`"a\npass"`:                  `"a\n[redacted]"`,
		"abc true False staging":     "abc true False staging",
		"got newline-ended.":         "got [redacted].",
		"log: line two is long x":    "log: [redacted] x",
		"a " + encode("pass"):        "a [redacted]",
		"":                           "",
	} {
		if got := r.Mask(text); got != want {
			t.Errorf("Mask(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestEveryEncodingIsMasked(t *testing.T) {
	values := rapid.StringMatching(`[a-z][ -~é\n\t]{10,40}[a-z]`)
	for seed := range 200 {
		value := values.Example(seed)
		var r Redactor
		r.Add(value)
		asJSON, _ := json.Marshal(value)
		for _, form := range []string{value, encode(value), strconv.Quote(value), string(asJSON), strconv.Quote(string(asJSON)), url.QueryEscape(value), url.PathEscape(value)} {
			if got := strings.Trim(r.Mask(form), `"\`); got != Masked {
				t.Fatalf("%q, a form of %q, is masked as %q", form, value, got)
			}
		}
		for _, prefix := range []string{"", "u", "u:", "us:"} {
			for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
				got := r.Mask(alphabet.EncodeToString([]byte(prefix + value + "@")))
				if len(got) > len(Masked)+10 || !strings.Contains(got, Masked) {
					t.Fatalf("base64 of %q is masked as %q", prefix+value, got)
				}
			}
		}
	}
}

func TestAddSecretTakesEveryShape(t *testing.T) {
	var r Redactor
	r.AddSecret(&unstructured.Unstructured{Object: map[string]any{
		"kind":       "Secret",
		"data":       map[string]any{"a": encode("from-data"), "b": "forgot-to-encode!", "c": encode("true")},
		"stringData": map[string]any{"pin": int64(987654), "nested": map[string]any{"x": []any{"deep-value"}}},
		"metadata": map[string]any{"annotations": map[string]any{
			"kubectl.kubernetes.io/last-applied-configuration": `{"stringData": {"old": "previous-value", "n": 123456789012}}`,
		}},
	}})
	r.AddSecret(&unstructured.Unstructured{Object: map[string]any{"kind": "ConfigMap", "data": map[string]any{"a": "ordinary"}}})
	got := r.Mask("from-data forgot-to-encode! 987654 deep-value previous-value 123456789012 true ordinary")
	if want := strings.Repeat(Masked+" ", 6) + "true ordinary"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestPublicAppliesToValuesAlreadyMasked(t *testing.T) {
	var r Redactor
	r.Add("feature-login")
	before := r.Mask("feature-login")
	r.Public("feature-login")
	if after := r.Mask("feature-login"); before != Masked || after != "feature-login" {
		t.Errorf("got %q, then %q", before, after)
	}
}

func TestNilRedactorMasksNothing(t *testing.T) {
	var r *Redactor
	r.Add("some-value")
	r.Public("word")
	if got := r.Mask("some-value"); got != "some-value" {
		t.Errorf("got %q", got)
	}
}

func TestConcurrentUse(t *testing.T) {
	var r Redactor
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			value := fmt.Sprintf("value-%04d", i)
			r.Add(value)
			r.Public(strconv.Itoa(i))
			if got := r.Mask(value); got != Masked {
				t.Errorf("got %q", got)
			}
		})
	}
	all.Wait()
}

func BenchmarkMask5000SecretsIn5000Lines(b *testing.B) {
	for b.Loop() {
		var r Redactor
		for i := range 5000 {
			r.Add(fmt.Sprintf("password-of-service-%d", i))
		}
		for range 5000 {
			r.Mask("2030-01-02T03:04:05Z INFO request served path=/api/v1/orders status=200 password-of-nobody")
		}
	}
}
