// Package compatibility_test holds this kdeploy to the last release: scripts written for that keep
// working, and each of the two can take over a stack that the other deployed.
package compatibility_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/release"
)

func TestMain(m *testing.M) { harness.Main(m) }

func lastRelease(t *testing.T) release.Build {
	t.Helper()
	build, err := release.Last(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return build
}

// runReleased is h.Run with the last release, and expects it to succeed.
func runReleased(t *testing.T, h *harness.H, verb string, args ...string) *harness.Output {
	t.Helper()
	return h.StartProgram(lastRelease(t).Binary, append([]string{verb, h.Namespace, h.Context}, args...)...).Wait().Succeeds()
}
