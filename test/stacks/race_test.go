package stacks_test

import (
	"fmt"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestTenBranchesDeployAtOnce(t *testing.T) {
	h := harness.New(t)
	var deploys []*harness.Process
	var want []string
	for i := range 10 {
		name := fmt.Sprint("b", i)
		want = append(want, "branch="+name)
		args := stackOf(h, "branch="+name, harness.ConfigMap(name), harness.ConfigMap("common", "key=value").Annotations(shared))
		deploys = append(deploys, h.Start("deploy", with(args, "--lock-timeout", "0s")...))
	}
	for i, each := range deploys {
		each.Wait().Succeeds()
		h.Expect(fmt.Sprint("ConfigMap/b", i), stackAnnotationPath, want[i])
	}
	check.Equal(t, "stacks", selectors(listed(h)), want)
}

func TestFiveDeploysOfOneBranchLeaveOneVersion(t *testing.T) {
	h := harness.New(t)
	var deploys []*harness.Process
	for i := range 5 {
		version := fmt.Sprint("v", i)
		args := stackOf(h, "branch=a", harness.ConfigMap("current", "version="+version), harness.ConfigMap(version+"-x"), harness.ConfigMap(version+"-y"))
		deploys = append(deploys, h.Start("deploy", with(args, "--current-sha", version)...))
	}
	for _, each := range deploys {
		each.Wait().Succeeds()
	}
	last := recordOf(t, h, "branch=a").Revision
	check.Equal(t, "objects", h.Names("ConfigMap", "branch=a"), []string{"current", last + "-x", last + "-y"})
	h.Expect("ConfigMap/current", ".data.version", last)
}

func TestLoserOfARaceForANameLeavesItAlone(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--no-server-side", "--server-side"} {
		t.Run(flag, func(t *testing.T) {
			h := harness.New(t)
			loser := pauseAt(h, proxy.Request.IsStackWrite, "deploy", with(stackOf(h, "branch=a", harness.ConfigMap("prize", "owner=a")), flag)...)
			deploy(h, "branch=b", harness.ConfigMap("prize", "owner=b"))
			before := h.Snapshot("branch")

			loser.resume()
			loser.Wait().Fails("ConfigMap/prize", "stack branch=b")
			destroy(h, "branch=a").Succeeds().Did(result.Pruned)
			before.Unchanged()
		})
	}
}

func TestDeployThatLandsAfterItsTeardownCanBeRemoved(t *testing.T) {
	h := harness.New(t)
	late := pauseAt(h, writeTo("leases"), "deploy", stackOf(h, "branch=a", harness.ConfigMap("late"))...)
	h.Run("destroy", "-l", "branch=a", "--yes").Succeeds("the stack has no objects")
	h.Absent(leaseOf("branch=a"))
	late.resume()
	late.Wait().Succeeds()

	check.Equal(t, "stacks", selectors(listed(h)), []string{"branch=a"})
	destroy(h, "branch=a").Succeeds().Did(result.Pruned, "ConfigMap/late")
	h.Absent("ConfigMap/late", leaseOf("branch=a"))
}

func TestDeployThatWaitedForADestroyStartsAfresh(t *testing.T) {
	h := harness.New(t)
	deployOne(h, "branch=a", "settings", "--ttl", "0")
	removal := pauseAt(h, proxy.Request.IsStackWrite, "destroy", "-l", "branch=a", "--yes")
	waiting := h.Start("deploy", inJSON(stackOf(h, "branch=a", harness.ConfigMap("settings"))...)...).WaitFor("locked by destroy")

	removal.resume()
	removal.Wait().Succeeds()
	waiting.Wait().Succeeds().Did(result.Created, "ConfigMap/settings")
	h.Present("ConfigMap/settings")
	check.Equal(t, "pinned", recordOf(t, h, "branch=a").Pinned, false)
}

func TestFirstDeployWaitsForTheDestroyOfAKubectlStack(t *testing.T) {
	h := harness.New(t)
	kubectlApply(h, "branch=a", harness.ConfigMap("settings"), harness.Deployment("old").Replicas(0))
	removal := pauseAt(h, writeTo("deployments"), "destroy", "-l", "branch=a", "--yes")

	deployment := h.Start("deploy", stackOf(h, "branch=a", harness.ConfigMap("settings"))...).WaitFor("which is locked by destroy")
	removal.resume()
	removal.Wait().Succeeds()
	deployment.Wait().Succeeds()
	h.Present("ConfigMap/settings", leaseOf("branch=a"))
}
