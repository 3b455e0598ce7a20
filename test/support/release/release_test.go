package release

import (
	"strings"
	"testing"
)

func TestCloneWithoutTheReleaseSaysHowToGetIt(t *testing.T) {
	clone := t.TempDir()
	if _, err := run(t.Context(), clone, "git", "init"); err != nil {
		t.Fatal(err)
	}
	_, err := build(t.Context(), clone, Commit, t.TempDir())
	if err == nil || !strings.Contains(err.Error(), Commit+", is not in this checkout's git history") || !strings.Contains(err.Error(), "git fetch --unshallow") {
		t.Errorf("the error is %v", err)
	}
}
