// Package sources_test covers kustomizations, Helm charts and SOPS.
package sources_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/testcluster"
)

const canary = "canary-5f2d81c7e9"

func TestMain(m *testing.M) { harness.Main(m) }

func program(t *testing.T, name testcluster.Program) string {
	t.Helper()
	path, err := testcluster.Find(t.Context(), name)
	check.NoError(t, err)
	return path
}

// copyFixture puts a folder of testdata/fixtures into the test's own, under name.
func copyFixture(t *testing.T, h *harness.H, fixture, name string) {
	t.Helper()
	check.NoError(t, os.CopyFS(h.Path(name), os.DirFS(filepath.Join("../../testdata/fixtures", fixture))))
}

// writeChart makes the chart "chart", with one template.
func writeChart(h *harness.H, template string) {
	h.WriteText("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 0.1.0\n")
	h.WriteText("chart/templates/all.yaml", template)
}

// configMap is a template for a ConfigMap whose key "value", on line 5, is the given text.
func configMap(name, value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata:\n  value: " + value + "\n"
}

// chartAs are the flags that deploy "chart" as a branch.
func chartAs(branch string, more ...string) []string {
	return append([]string{"--chart", "chart", "-l", "branch=" + branch, "--fill-labels"}, more...)
}

func passwordIn(t *testing.T, h *harness.H, secret string) string {
	t.Helper()
	password, err := base64.StdEncoding.DecodeString(h.Field("Secret/"+secret, ".data.password"))
	check.NoError(t, err)
	if len(password) == 0 {
		t.Fatalf("Secret/%s has no password", secret)
	}
	return string(password)
}
