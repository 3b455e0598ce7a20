package slug

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
)

// These values name live stacks, and must never change.
func TestMakeIsStable(t *testing.T) {
	for name, want := range map[string]string{
		"login":                 "login",
		"Fix/Login_#2":          "fix-login-2-ad699fa5",
		"123":                   "b-123-a665a459",
		"日本語":                   "b-77710aed",
		strings.Repeat("a", 41): strings.Repeat("a", 31) + "-c0f8bd4d",
	} {
		if got, err := Make(name, DefaultMax); got != want || err != nil {
			t.Errorf("Make(%q) = %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestMakeRefuses(t *testing.T) {
	for name, limit := range map[string]int{"": DefaultMax, " ": DefaultMax, "short": 9, "long": 64} {
		if got, err := Make(name, limit); err == nil {
			t.Errorf("Make(%q, %d) = %q", name, limit, got)
		}
	}
}

func TestSlugsAreValidDistinctAndRecognised(t *testing.T) {
	names := rapid.StringMatching(`[a-cA-C0-9é][-a-cA-C0-9/_.é]{0,80}`)
	for seed := range 2000 {
		name, limit := names.Example(seed), shortest+seed%(longest-shortest+1)
		made, err := Make(name, limit)
		if err != nil || len(made) > limit || len(validation.IsDNS1035Label(made)) > 0 {
			t.Fatalf("Make(%q, %d) = %q, %v", name, limit, made, err)
		}
		if again, _ := Make(made, limit); again != made {
			t.Fatalf("the slug of slug %q is %q", made, again)
		}
		if !Matches(name, made) || Matches(name+"X", made) {
			t.Fatalf("%q must match %q and no other name", made, name)
		}
	}
}
