package testcluster_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestClusterWorksAfterItsAPIServerRestarts(t *testing.T) {
	h, cluster := harness.NewPrivate(t)
	h.Create(harness.ConfigMap("kept"))

	cluster.StopAPIServer()
	if _, err := h.Client.Discovery().ServerVersion(); err == nil {
		t.Fatal("the stopped server answered")
	}
	if err := cluster.StartAPIServer(t.Context()); err != nil {
		t.Fatal(err)
	}

	h.Present("ConfigMap/kept")
	h.Create(harness.Deployment("web"))
	h.Await("Deployment/web", ".status.availableReplicas", "1")
}
