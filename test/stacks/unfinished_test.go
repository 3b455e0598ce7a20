package stacks_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestStatusOfAHalfAppliedStackIsAFailure(t *testing.T) {
	h := harness.New(t)
	args := stackOf(h, "branch=a", harness.ConfigMap("settings"), harness.Deployment("web").Replicas(0))
	deploying := pauseAt(h, writeTo("deployments"), "deploy", args...)

	h.Run("status", "-l", "branch=a").Fails("has not finished")
	waiting := h.Start("status", "-l", "branch=a", "--wait").WaitFor("locked by")
	deploying.resume()
	waiting.Wait().Succeeds("Deployment/web")
}

func TestDestroyTakesRunsFromAnUnmarkedTemplate(t *testing.T) {
	h := harness.New(t)
	kubectlApply(h, "branch=a", harness.PodTemplate("console"))
	kubectlApply(h, "branch=b", harness.PodTemplate("other"))
	ours := h.Run("run", inJSON("-f", "console")...).Succeeds().Result().Resources[0].String()
	theirs := h.Run("run", inJSON("-f", "other")...).Succeeds().Result().Resources[0].String()

	destroy(h, "branch=a").Succeeds().Did(result.Pruned, "PodTemplate/console", ours)
	h.Absent(ours)
	h.Present(theirs)
}

func TestCustomResourcesGoBeforeTheirOperator(t *testing.T) {
	h := harness.New(t)
	crd := h.InstallCRD("Database")
	deploy(h, "branch=a", crd.Instance("db"), harness.Deployment("operator").Replicas(0))
	h.Patch(crd.Ref("db"), "metadata: {finalizers: [example.com/operator]}")

	destroying := h.Start("destroy", "-l", "branch=a", "--yes").WaitFor("waiting for Database/db to go")
	h.Present("Deployment/operator")
	h.Patch(crd.Ref("db"), "metadata: {finalizers: null}")
	destroying.Wait().Succeeds()
	h.Absent("Deployment/operator")
}

func TestDeleteDataIsRefusedWhereClaimsCannotBeSeen(t *testing.T) {
	h := harness.New(t)
	deployDatabase(h, "branch=a")
	blind, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
		if r.Resource == "persistentvolumeclaims" {
			return proxy.Status(403)
		}
		return nil
	})
	destroy(blind, "branch=a", "--delete-data").Fails("may not list claims")
	h.Present("StatefulSet/db", dbClaim)
}
