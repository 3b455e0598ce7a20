// Package faults_test breaks what lies between kdeploy and the cluster, and checks that its promises hold.
package faults_test

import (
	"os"
	"strconv"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

const (
	ours   = "branch=a"
	theirs = "branch=b"
)

func TestMain(m *testing.M) { harness.Main(m) }

// isSoakRun reports whether to run every case, not a sample.
func isSoakRun() bool { return os.Getenv("KDEPLOY_TEST_SOAK") == "1" }

func seed(t *testing.T) uint64 {
	t.Helper()
	chosen := uint64(1)
	if text := os.Getenv("KDEPLOY_TEST_SEED"); text != "" {
		var err error
		if chosen, err = strconv.ParseUint(text, 10, 64); err != nil {
			t.Fatalf("KDEPLOY_TEST_SEED must be a whole number: %v", err)
		}
	}
	t.Logf("KDEPLOY_TEST_SEED=%d", chosen)
	return chosen
}

// deployArgs deploy the folder app as our stack.
func deployArgs(more ...string) []string { return append([]string{"-f", "app", "-l", ours}, more...) }

// prepareChange deploys a small stack, and leaves templates that change ConfigMap/kept and drop Secret/old.
func prepareChange(h *harness.H) {
	h.Write("app/all.yaml", harness.ConfigMap("kept", "v=1").Labels(ours), harness.Secret("old", "v=1").Labels(ours))
	h.Run("deploy", deployArgs()...).Succeeds()
	h.Write("app/all.yaml", harness.ConfigMap("kept", "v=2").Labels(ours))
}

func expectChangeMade(h *harness.H) {
	h.Expect("ConfigMap/kept", ".data.v", "2")
	h.Absent("Secret/old")
}

func expectChangeNotMade(h *harness.H) {
	h.Expect("ConfigMap/kept", ".data.v", "1")
	h.Present("Secret/old")
}
