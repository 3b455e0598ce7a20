// Package commandline tests the program's surface: arguments, environment, kubeconfigs and reports.
package commandline

import (
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func configMap(name string) *harness.Manifest {
	return harness.ConfigMap(name, "k=v").Labels("app=shop")
}

func restartable(m *harness.Manifest) *harness.Manifest {
	return m.Labels("app=shop").Annotations("shipit.shopify.io/restart=true")
}
