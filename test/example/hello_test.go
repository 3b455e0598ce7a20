package example_test

import (
	"path/filepath"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestTheHelloTemplate(t *testing.T) {
	h := harness.New(t)
	hello, err := filepath.Abs("../../examples/hello")
	if err != nil {
		t.Fatal(err)
	}
	h.Run("deploy", "-f", hello, "--selector", "branch=login").Succeeds("3 created").Lacks("warning")
	h.Expect("Deployment/login-hello", ".status.availableReplicas", "1")
	h.Run("destroy", "--selector", "branch=login", "--yes").Succeeds()
	h.Absent("Deployment/login-hello", "Service/login-hello", "ConfigMap/login-page")
}
