package destroy

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/slug"
)

func TestKeepListHas(t *testing.T) {
	keep, err := ParseKeepList("3f2a9c1\trefs/heads/from-ls-remote\n* current\n  remotes/origin/listed\n  origin/HEAD -> origin/main\nFix_1.2\r\nteam/login\n")
	if err != nil {
		t.Fatal(err)
	}
	for value, want := range map[string]bool{
		"from-ls-remote": true, "current": true, "listed": true, "main": true, "Fix_1.2": true,
		"fix_1.2": false, "mai": false, "main-2": false, "login": false, "team-login": false, "team-login-00000000": false,
	} {
		if got := keep.Has(value); got != want {
			t.Errorf("Has(%q) = %v, want %v", value, got, want)
		}
	}
}

func TestKeepListHasEverySlugOfItsNames(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	pieces := []string{"a", "fix", "login", "-", "--", "/", "_", "9", "X", "é"}
	prefixes := []string{"", "refs/heads/", "origin/"}
	for range 300 {
		var name strings.Builder
		for range 1 + random.IntN(25) {
			name.WriteString(pieces[random.IntN(len(pieces))])
		}
		line, deployedAs := prefixes[random.IntN(3)]+name.String(), prefixes[random.IntN(3)]+name.String()
		keep, err := ParseKeepList(line)
		if err != nil {
			t.Fatal(err)
		}
		for limit := 10; limit <= 63; limit++ {
			if value, err := slug.Make(deployedAs, limit); err != nil || !keep.Has(value) {
				t.Fatalf("the line %q does not keep %q, the slug of %q at %d (error: %v)", line, value, deployedAs, limit, err)
			}
		}
	}
}
