package compatibility_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestLastReleaseListsDeploysOverAndDestroysASleepingStack(t *testing.T) {
	for mode, flags := range map[string][]string{"client-side": nil, "server-side": {"--server-side"}} {
		t.Run(mode, func(t *testing.T) {
			h := harness.New(t)
			deploy := append([]string{"-f", "app.yaml", "-l", selector}, flags...)
			sized := harness.Deployment("sized").Replicas(2)
			h.Write("app.yaml", harness.Labelled(selector, sized, harness.Deployment("scaled"), harness.CronJob("nightly"))...)
			h.Run("deploy", deploy...).Succeeds()
			h.Patch("Deployment/scaled", "spec: {replicas: 3}", "scale")
			h.Run("sleep", "-l", selector).Succeeds()

			// The release's deploy wakes only a workload whose template sets replicas. The others keep their saved size.
			runReleased(t, h, "list").Has(selector)
			h.Write("app.yaml", harness.Labelled(selector, sized.Replicas(1), harness.Deployment("scaled"), harness.CronJob("nightly"))...)
			runReleased(t, h, "deploy", deploy...)
			h.Expect("Deployment/sized", ".spec.replicas", "1")
			h.Run("list").Succeeds("asleep")
			h.Run("status", "-l", selector).Fails("is asleep")
			h.Run("wake", "-l", selector).Succeeds()
			h.Expect("Deployment/sized", ".spec.replicas", "1")
			h.Expect("Deployment/scaled", ".spec.replicas", "3")
			h.Expect("CronJob/nightly", ".spec.suspend", "false")

			// Here the release's deploy leaves nothing asleep.
			h.Run("sleep", "-l", selector).Succeeds()
			h.Write("app.yaml", sized)
			runReleased(t, h, "deploy", append(deploy, "--max-prune", "100%")...)
			h.Run("list").Succeeds(selector).Lacks("asleep")
			h.Run("status", "-l", selector).Succeeds()

			h.Run("sleep", "-l", selector).Succeeds()
			runReleased(t, h, "destroy", "-l", selector, "--yes")
			h.Absent("Deployment/sized")
			h.Run("list").Succeeds("No stacks found")
		})
	}
}
