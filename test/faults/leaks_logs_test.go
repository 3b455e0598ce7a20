package faults_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kdeploy/kdeploy/test/support/check"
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
		const rotated = "Rt5mFoghornLq2"
		c.Patch("Secret/api", "stringData: {plain: "+rotated+"}")
		old := c.Names("Pod", "")[0]
		c.Delete("Pod/" + old)
		c.Eventually("a new pod", func() bool { return len(c.Names("Pod", "")) == 1 })
		following.WaitFor(c.Names("Pod", "")[0] + " | token").Signal(os.Interrupt).Wait().Succeeds().Lacks(append(encodings(rotated), c.encodings...)...)

		c.forbidSecret()
		c.run(1, "logs", "-l", ours).Has("is not shown", "may not get it")
	})
}

func TestNoLeakOfAValueThatARunningPodsSecretHasLost(t *testing.T) {
	for flags, code := range map[string]int{"--history=0": 1, "--history=3": 0} {
		t.Run(flags, func(t *testing.T) {
			h := harness.New(t)
			deploy := func(value string) {
				web := harness.Deployment("web").SecretEnv("PIN", "api", "pin").Does("log pin ${PIN} and " + numericSecret)
				h.Write("app/all.yaml", harness.Labelled(ours, web, harness.Secret("api", "pin="+value), harness.Secret("unused", "pin="+numericSecret))...)
				h.Run("deploy", deployArgs(flags)...).Succeeds()
			}
			deploy(plainSecret)
			h.Run("logs", "-l", ours, "deployment/web").Succeeds("pin " + masked + " and " + masked)
			deploy("another-value")
			h.Run("logs", "-l", ours).Exits(code).Lacks(plainSecret, numericSecret).Has(map[int]string{0: "pin " + masked, 1: "Secret/api has changed"}[code])
		})
	}
}

func TestNoLeakOfAnOldValueFromFollowedLogs(t *testing.T) {
	h := harness.New(t)
	const rotated = "Rt5mFoghornLq2"
	h.Create(harness.Secret("api", "pin="+plainSecret))
	h.Write("app/all.yaml", harness.Labelled(ours,
		harness.StatefulSet("db").SecretEnv("PIN", "api", "pin").Does("log pin ${PIN}; hold; crash-once; log recovered"),
		harness.Deployment("web").Does("log serving"))...)
	h.Run("deploy", deployArgs()...).Succeeds()
	// A container's start and a Secret's change are recorded in whole seconds.
	time.Sleep(time.Second)
	h.Patch("Secret/api", "stringData: {pin: "+rotated+"}")

	following := h.Start("logs", "-l", ours, "--follow").WaitFor("Pod/db-0: its output is not shown").WaitFor("serving")
	h.Release("db-0")
	out := following.WaitFor("recovered").Signal(os.Interrupt).Wait().Succeeds("pin "+masked).Lacks(plainSecret, rotated)
	check.Equal(t, "the runs shown", strings.Count(out.Stdout, "| pin "), 1)
}
