package faults_test

import (
	"os"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestNoLeakFromTheLogsCommand(t *testing.T) {
	inEachMode(t, false, func(c *leakDetector) {
		c.Create(secretWithValues("api"))
		c.Write("app/all.yaml", printsSecrets(harness.Deployment("web"), "crash-once; ready").Labels(ours))
		c.run(0, "deploy", deployArgs("--no-verify-result")...)
		c.Await("Deployment/web", ".status.readyReplicas", "1")
		c.run(0, "logs", "-l", ours).Has("db://u:" + masked + "@host")
		c.run(0, "logs", "-l", ours, "--previous").Has("db://u:" + masked + "@host")

		// A replica that starts later has the value that the Secret has by then.
		following := c.Start("logs", "-l", ours, "--follow").WaitFor(masked)
		c.Patch("Secret/api", "stringData: {plain: "+rotatedSecret+"}")
		old := c.Names("Pod", "")[0]
		c.Delete("Pod/" + old)
		c.Eventually("a new pod", func() bool { return len(c.Names("Pod", "")) == 1 })
		following.WaitFor(c.Names("Pod", "")[0] + " | token").Signal(os.Interrupt).Wait().Succeeds().Lacks(append(encodings(rotatedSecret), c.encodings...)...)

		c.forbidSecret()
		c.run(1, "logs", "-l", ours).Has("is not shown", "may not get it")
	})
}
