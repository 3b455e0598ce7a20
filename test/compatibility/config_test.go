package compatibility_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestDeployByTheLastReleaseRollsNothingAndKeepsGeneratedValues(t *testing.T) {
	for mode, flags := range map[string][]string{"client-side": nil, "server-side": {"--server-side"}} {
		t.Run(mode, func(t *testing.T) {
			h, released := harness.New(t), lastRelease(t).Binary
			write := func(version string, data ...string) []string {
				h.Write("app.yaml", harness.Labelled(selector, harness.ConfigMap("settings", "v="+version), harness.Secret("db", data...).Annotations("kdeploy/generate=password"),
					harness.Deployment("web").ConfigEnv("settings").Annotations("kdeploy/roll-on-config=true", "version="+version).Replicas(0))...)
				return append([]string{"-f", "app.yaml", "-l", selector}, flags...)
			}
			h.Run("deploy", write("1", "user=shop")...).Succeeds()
			h.Run("deploy", write("2", "user=shop")...).Succeeds("its pods are replaced")
			pods, password := h.Field("Deployment/web", ".spec.template"), h.Field("Secret/db", ".data.password")
			if password == "" {
				t.Fatal("no password was generated")
			}

			h.StartProgram(released, append([]string{"deploy"}, write("3", "user=admin")...)...).Wait().Succeeds()
			h.Expect("Deployment/web", ".spec.template", pods)
			h.Expect("Secret/db", ".data.password", password)

			h.Run("deploy", write("3", "user=admin")...).Succeeds("its pods are replaced")
			h.Expect("Secret/db", ".data.password", password)
		})
	}
}
