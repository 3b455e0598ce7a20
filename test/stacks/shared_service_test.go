package stacks_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

const databaseToShare = `
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {selector: {app: db}, ports: [{port: 80}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  replicas: 0
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: busybox}]}}
`

func TestASharedServiceNeverSelectsABranchsOwnCopy(t *testing.T) {
	t.Parallel()
	share := []string{"--share", "Service/db", "--share", "Deployment/db"}
	for name, each := range map[string]struct {
		first, second []string
		absent        string
	}{
		"shared first": {first: share, absent: "b-db"},
		"copy first":   {second: share, absent: "db"},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			h.WriteText("app.yaml", databaseToShare)
			isolated := func(branch string, flags ...string) *harness.Output {
				return h.Run("deploy", with([]string{"-f", "app.yaml", "-l", "branch=" + branch, "--isolate"}, flags...)...)
			}
			isolated("a", each.first...).Succeeds().Lacks("warning")
			isolated("b", each.second...).Fails("Service/db", "share the workload", "nothing was changed")
			h.Absent("Service/"+each.absent, "Deployment/"+each.absent)
			isolated("b", each.first...).Succeeds().Lacks("warning")
		})
	}
}
