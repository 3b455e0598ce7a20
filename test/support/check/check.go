// Package check holds the assertions that need no cluster. Each ends the test when it fails.
package check

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// NoError expects err to be nil.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal expects got to equal want. An empty slice or map equals nil.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if difference := cmp.Diff(want, got, cmpopts.EquateEmpty()); difference != "" {
		t.Fatalf("%s (-want +got):\n%s", what, difference)
	}
}
