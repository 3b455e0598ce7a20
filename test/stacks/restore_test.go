package stacks_test

import (
	"slices"
	"testing"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func restorable() []*harness.Manifest {
	return []*harness.Manifest{harness.ConfigMap("settings", "A=1", "B=2"), harness.Deployment("web").Replicas(0), harness.Service("web")}
}

var restorableRefs = []string{"ConfigMap/settings", "Deployment/web", "Service/web"}

// restore exports the stack and its Lease, deletes them and creates them again, as a restore from a backup does.
func restore(h *harness.H, refs ...string) {
	refs = append(refs, leaseOf("branch=a"))
	h.WriteText("backup.yaml", h.Kubectl(append([]string{"get", "-o", "yaml"}, refs...)...).Succeeds().Stdout)
	h.Kubectl("delete", "-f", "backup.yaml").Succeeds()
	h.Eventually("the restore", func() bool {
		h.Kubectl("create", "-f", "backup.yaml") // a Service's address is free only after a moment
		return !slices.ContainsFunc(refs, func(ref string) bool { return !h.Exists(ref) })
	})
}

func inBothApplyModes(t *testing.T, scenario func(t *testing.T, h *harness.H, mode string)) {
	t.Parallel()
	for _, mode := range []string{"--no-server-side", "--server-side"} {
		t.Run(mode, func(t *testing.T) { scenario(t, harness.New(t), mode) })
	}
}

func TestRestoredStackIsDestroyed(t *testing.T) {
	inBothApplyModes(t, func(_ *testing.T, h *harness.H, mode string) {
		h.Run("deploy", with(stackOf(h, "branch=a", restorable()...), mode)...).Succeeds()
		restore(h, restorableRefs...)

		h.Run("list").Succeeds().Matches(`^branch=a +3 +success`)
		h.Run("status", "-l", "branch=a", "--wait").Succeeds()
		destroy(h, "branch=a").Succeeds().Did(result.Pruned, restorableRefs...)
		h.Absent(append(restorableRefs, leaseOf("branch=a"))...)
	})
}

func TestDeployMendsARestoredStack(t *testing.T) {
	inBothApplyModes(t, func(t *testing.T, h *harness.H, mode string) {
		pvc := harness.PVC("data", h.StorageClass(storagev1.VolumeBindingWaitForFirstConsumer, 1))
		args := with(stackOf(h, "branch=a", append(restorable(), pvc)...), mode, "-o", "json")
		h.Run("deploy", args...).Succeeds()
		h.Run("restart", "--deployments", "web").Succeeds()
		restore(h, append(restorableRefs, "PersistentVolumeClaim/data")...)
		pods := h.Field("Deployment/web", ".spec.template")

		h.Run("deploy", args...).Succeeds()
		check.Equal(t, "the pod template", h.Field("Deployment/web", ".spec.template"), pods)
		h.Run("deploy", args...).Succeeds().Did(result.Configured)

		// Without the Lease, only the objects themselves can show whose they are.
		h.Delete(leaseOf("branch=a"))
		h.Run("deploy", with(stackOf(h, "branch=a", harness.ConfigMap("settings", "A=1")), mode, "--delete-data", "-o", "json")...).Succeeds().
			Did(result.Pruned, "Deployment/web", "Service/web", "PersistentVolumeClaim/data")
		h.Expect("ConfigMap/settings", ".data", `{"A":"1"}`)
	})
}

func TestRestoredStackThatCannotBeProvenStaysListed(t *testing.T) {
	h := harness.New(t)
	h.Run("deploy", with(stackOf(h, "branch=a", restorable()...), "--server-side")...).Succeeds()
	h.Patch(leaseOf("branch=a"), "metadata: {annotations: {kdeploy/state: null}}") // as an older release leaves it
	restore(h, restorableRefs...)

	destroy(h, "branch=a").Fails("as after a restore from a backup", "deploy the stack once")
	h.Present(append(restorableRefs, leaseOf("branch=a"))...)
}

func TestRestoredLeftoversAreNotForgotten(t *testing.T) {
	h := harness.New(t)
	deployDatabase(h, "branch=a")
	destroy(h, "branch=a").Succeeds()
	restore(h, dbPVC)

	destroy(h, "branch=a", "--delete-data").Fails("can no longer be recognised")
	h.Present(dbPVC, leaseOf("branch=a"))
}
