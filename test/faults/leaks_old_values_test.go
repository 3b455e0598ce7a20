package faults_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

const rotatedSecret = "Rt5mFoghornLq2"

// deployWithOutsideSecret starts Pod/db-0, which prints a value of Secret/api and then goes on with script.
func deployWithOutsideSecret(h *harness.H, script string) {
	h.Create(harness.Secret("api", "pin="+plainSecret))
	h.Write("app/all.yaml", harness.Labelled(ours,
		harness.StatefulSet("db").SecretEnv("PIN", "api", "pin").Does("log pin ${PIN}; "+script).Init("setup", "log prepared"),
		harness.Deployment("web").Does("log serving"))...)
	h.Run("deploy", deployArgs()...).Succeeds()
	time.Sleep(time.Second) // a container's start and a Secret's change are recorded in whole seconds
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
	rotated := harness.Object("v1", "Secret", "api").Merge("stringData: {pin: " + rotatedSecret + "}")
	for name, c := range map[string]struct{ before, meanwhile func(*harness.H) }{
		"patched": {before: func(h *harness.H) { h.Patch("Secret/api", "stringData: {pin: "+rotatedSecret+"}") }},
		"applied on the server side": {before: func(h *harness.H) {
			h.Write("secret.yaml", rotated)
			h.Kubectl("apply", "--server-side", "--force-conflicts", "-f", "secret.yaml").Succeeds()
		}},
		"deleted and created again": {
			before:    func(h *harness.H) { h.Delete("Secret/api") },
			meanwhile: func(h *harness.H) { h.Create(rotated) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			deployWithOutsideSecret(h, "hold; crash-once; log recovered")
			c.before(h)
			following := h.Start("logs", "-l", ours, "--follow").WaitFor("is not shown").WaitFor("serving")
			if c.meanwhile != nil {
				c.meanwhile(h)
			}
			h.Release("db-0")
			out := following.WaitFor("recovered").Signal(os.Interrupt).Wait().Succeeds("pin "+masked).Lacks(plainSecret, rotatedSecret)
			check.Equal(t, "the runs shown", strings.Count(out.Stdout, "| pin "), 1)
		})
	}
}

func TestNoLeakOfAnOldValueFromAFailedRollout(t *testing.T) {
	h := harness.New(t)
	const withheld = "Secret/api has changed after it started"
	deploy := func(value string) *harness.Output {
		web := harness.Deployment("web").SecretEnv("PIN", "api", "pin").Does("log pin ${PIN}; unready").Annotations("kdeploy/timeout-override=10s")
		h.Write("app/all.yaml", harness.Labelled(ours, web, harness.Secret("api", "pin="+value))...)
		return h.Run("deploy", deployArgs()...).Lacks(plainSecret, rotatedSecret)
	}
	deploy(plainSecret).Has("pin " + masked)
	// The deploy that changes the Secret has read the old value.
	deploy(rotatedSecret).Has("pin " + masked)
	deploy(rotatedSecret).Has(withheld)
	h.Run("status", "-l", ours).Lacks(plainSecret).Has(withheld)
}

func TestNoLeakOfAnOldValueFromTheEventsOfAnEarlierRun(t *testing.T) {
	h := harness.New(t)
	deployWithOutsideSecret(h, "hold; exit 3")
	h.Create(harness.Object("v1", "Event", "probed").Merge(fmt.Sprintf(`
{type: Warning, reason: Unhealthy, message: "the probe printed %s", count: 1,
 involvedObject: {apiVersion: v1, kind: Pod, name: db-0, namespace: %s, uid: %s}}`, plainSecret, h.Namespace, h.Get("Pod/db-0").GetUID())))
	h.Patch("Secret/api", "stringData: {pin: "+rotatedSecret+"}")
	h.Release("db-0")
	h.Eventually("two restarts", func() bool {
		restarts := h.Field("Pod/db-0", ".status.containerStatuses[0].restartCount")
		return restarts != "0" && restarts != "1"
	})

	// The last two runs have the new value, and the init container took none, so the log is shown.
	h.Run("status", "-l", ours, "--wait").Exits(1).Has("pin "+masked, "Unhealthy: (not shown").Lacks(plainSecret, rotatedSecret)
}
