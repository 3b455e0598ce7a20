package stack

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"
)

func TestParseSelector(t *testing.T) {
	for text, want := range map[string]string{
		"branch=main":                       "branch=main",
		"branch==main":                      "branch=main",
		" branch = main , app=shop\n":       "app=shop,branch=main",
		"a=1,a=1":                           "a=1",
		"app.kubernetes.io/name=Shop_2":     "app.kubernetes.io/name=Shop_2",
		`{"branch": "main", "app": "shop"}`: "app=shop,branch=main",
	} {
		if got, err := ParseSelector(text); err != nil || got.String() != want {
			t.Errorf("ParseSelector(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestParseSelectorRefuses(t *testing.T) {
	for want, texts := range map[string][]string{
		"empty":             {"", " ", "{}", "branch=", "branch==", "a=b,", ",a=b", `{"a":""}`},
		"not an equality":   {"a!=b", "a != b", "!a", "a in (b,c)", "a notin (b)", "a>1"},
		"has no value":      {"branch", "a=b,c"},
		"two values":        {"a=1,a=2", `{"a":"1","a":"2"}`},
		"valid label key":   {"=b", "a b=c", "a/b/c=d"},
		"valid label value": {"branch=fix/login", "a===b", "a=b=c", "a=" + strings.Repeat("x", 64)},
		"not a JSON object": {`{"a":1}`, `{"a":null}`, `{"a":{"b":"c"}}`, `{"a":"b"`, `{"a":"b"}{"c":"d"}`, `{a:b}`},
	} {
		for _, text := range texts {
			if got, err := ParseSelector(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("ParseSelector(%q) = %q, %v; want %q", text, got, err, want)
			}
		}
	}
}

func TestEverySpellingOfASelectorIsOneStack(t *testing.T) {
	word := rapid.StringMatching(`[a-zA-Z0-9]([-_.a-z0-9]{0,8}[a-z0-9])?`)
	for seed := range 300 {
		want := Selector(rapid.MapOfN(word, word, 1, 5).Example(seed))
		var pairs []string
		for key, value := range want {
			pairs = append(pairs, key+rapid.SampledFrom([]string{"=", "==", " = "}).Example(seed+len(pairs))+value)
		}
		asJSON, _ := json.Marshal(want)
		for _, text := range []string{strings.Join(pairs, ", "), string(asJSON), want.String()} {
			if got, err := ParseSelector(text); err != nil || got.String() != want.String() {
				t.Fatalf("ParseSelector(%q) = %q, %v; want %q", text, got, err, want)
			}
		}
	}
}

func FuzzParseSelector(f *testing.F) {
	for _, seed := range []string{"a=b,c==d", `{"a":"b"}`, "a in (b)", "in=notin", `{"a":null,"b":"c"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseSelector(text)
		if err != nil {
			return
		}
		if again, err := ParseSelector(got.String()); err != nil || !maps.Equal(got, again) {
			t.Fatalf("%q reads back as %q, %v", got, again, err)
		}
		server, err := labels.Parse(got.String())
		if err != nil || !server.Matches(labels.Set(got)) || server.Matches(labels.Set{}) {
			t.Fatalf("the API server would read %q as %v, %v", got, server, err)
		}
	})
}
