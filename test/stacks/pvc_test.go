package stacks_test

import (
	"testing"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

// database is a StatefulSet whose first pod gets the PVC data-NAME-0.
func database(name, class string) *harness.Manifest {
	return harness.Fixture("statefulset-with-pvc.yaml.tmpl", "name="+name, "class="+class)[0]
}

const dbPVC = "PersistentVolumeClaim/data-db-0"

// deployDatabase deploys the StatefulSet db and returns once it has its PVC, which no volume ever binds.
func deployDatabase(h *harness.H, selector string, others ...*harness.Manifest) {
	h.Run("deploy", with(stackOf(h, selector, append(others, database("db", ""))...), "--no-verify-result")...).Succeeds()
	h.Await(dbPVC, ".status.phase", "Pending")
}

func TestPVCsStayAsLeftoversUntilDeleteData(t *testing.T) {
	h := harness.New(t)
	deployDatabase(h, "branch=a", harness.PVC("uploads", h.StorageClass(storagev1.VolumeBindingImmediate, 1)))

	removal := pauseAt(h, writeTo("statefulsets"), "destroy", inJSON("-l", "branch=a", "--yes")...)
	check.Equal(t, "PVCs on record before the StatefulSet goes", recordOf(t, h, "branch=a").PVCs, []types.UID{h.Get(dbPVC).GetUID()})
	removal.resume()
	removal.Wait().Succeeds("--delete-data").Did(result.Pruned, "StatefulSet/db").Did(result.Kept, dbPVC, "PersistentVolumeClaim/uploads")
	h.Run("list").Succeeds().Matches(`^branch=a +2 +leftovers`)
	h.Run("status", "-l", "branch=a").Fails("only its data is left")
	destroy(h, "branch=a").Succeeds().Did(result.Pruned)
	destroy(h, "branch=a", "--delete-data", "--dry-run").Succeeds().Did(result.Pruned, dbPVC, "PersistentVolumeClaim/uploads")
	h.Present(dbPVC, "PersistentVolumeClaim/uploads")

	destroy(h, "branch=a", "--delete-data").Succeeds()
	h.Absent(dbPVC, "PersistentVolumeClaim/uploads", leaseOf("branch=a"))
}

func TestPVCsOfAKubectlStackAreRecorded(t *testing.T) {
	h := harness.New(t)
	kubectlApply(h, "branch=a", database("db", ""))
	h.Await(dbPVC, ".status.phase", "Pending")

	destroy(h, "branch=a").Succeeds().Did(result.Kept, dbPVC)
	h.Run("list").Succeeds().Matches(`^branch=a +1 +leftovers`)
	destroy(h, "branch=a", "--delete-data").Succeeds()
	h.Absent(dbPVC, leaseOf("branch=a"))
}

func TestPVCsThatCannotBeRecordedAreWarnedOf(t *testing.T) {
	h := harness.New(t)
	kubectlApply(h, "branch=a", database("db", ""))
	h.Await(dbPVC, ".status.phase", "Pending")

	destroy(h.WithRules(harness.Allow("apps", "statefulsets"), harness.Allow("", "persistentvolumeclaims")), "branch=a").
		Succeeds("PVCs cannot be recorded").Did(result.Kept, dbPVC)
}

func TestPVCsOfAPrunedStatefulSetGoWithTheStack(t *testing.T) {
	h := harness.New(t)
	deployDatabase(h, "branch=a")
	deployOne(h, "branch=a", "settings")
	h.Present(dbPVC)

	destroy(h, "branch=a", "--delete-data").Succeeds().Did(result.Pruned, "ConfigMap/settings", dbPVC)
	h.Absent(dbPVC)
}

func TestLookAlikePVCsAreNotTheStacks(t *testing.T) {
	h := harness.New(t)
	deployDatabase(h, "branch=a")
	h.Run("deploy", with(stackOf(h, "branch=b", database("db-0", "")), "--no-verify-result")...).Succeeds()
	h.Await("PersistentVolumeClaim/data-db-0-0", ".status.phase", "Pending")
	h.Create(harness.PVC("data-db-backup", "").Labels("app=db"), harness.PVC("logs-db-0", "").Labels("app=db"), harness.PVC("data-db-7", ""))

	destroy(h, "branch=a", "--delete-data").Succeeds().Did(result.Pruned, "StatefulSet/db", dbPVC)
	check.Equal(t, "PVCs", h.Names("PersistentVolumeClaim", ""), []string{"data-db-0-0", "data-db-7", "data-db-backup", "logs-db-0"})
}

func TestNewPVCUnderARecordedNameIsNotTheStacks(t *testing.T) {
	h := harness.New(t)
	deployDatabase(h, "branch=a")
	destroy(h, "branch=a").Succeeds()
	h.Kubectl("delete", dbPVC).Succeeds()
	h.Create(harness.PVC("data-db-0", "").Labels("app=db"))

	destroy(h, "branch=a", "--delete-data").Succeeds().Did(result.Pruned)
	h.Present(dbPVC)
	h.Absent(leaseOf("branch=a"))
}

func TestPVCThatAnotherStackReusesGoesWithThatStack(t *testing.T) {
	t.Parallel()
	for name, destroyed := range map[string]bool{"while it runs": false, "once it is leftovers too": true} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			deployDatabase(h, "branch=a")
			destroy(h, "branch=a").Succeeds()
			deployDatabase(h, "branch=b")
			if destroyed {
				destroy(h, "branch=b").Succeeds()
			}

			destroy(h, "branch=a", "--delete-data").Succeeds().Did(result.Pruned)
			h.Present(dbPVC)
			h.Absent(leaseOf("branch=a"))
			destroy(h, "branch=b", "--delete-data").Succeeds()
			h.Absent(dbPVC, leaseOf("branch=b"))
		})
	}
}

func TestStatefulSetThatWouldTakeItsPVCsAlongStays(t *testing.T) {
	h := harness.New(t)
	set := database("db", "").Merge("spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}")
	h.Run("deploy", with(stackOf(h, "branch=a", set), "--no-verify-result")...).Succeeds()
	h.Await(dbPVC, ".status.phase", "Pending")

	destroy(h, "branch=a").Succeeds().Did(result.Kept, "StatefulSet/db")
	h.Present(dbPVC)
	destroy(h, "branch=a", "--delete-data").Succeeds()
	h.Absent("StatefulSet/db", dbPVC, leaseOf("branch=a"))
}

func TestDeleteDataIsRefusedWherePVCsCannotBeSeen(t *testing.T) {
	h := harness.New(t)
	deployDatabase(h, "branch=a")
	forbidden, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
		if r.Resource == "persistentvolumeclaims" {
			return proxy.Status(403)
		}
		return nil
	})
	destroy(forbidden, "branch=a", "--delete-data").Fails("may not list PVCs")
	h.Present("StatefulSet/db", dbPVC)
}

func TestPVCThatANewStatefulSetUsesSurvivesADestroyUnderWay(t *testing.T) {
	h := harness.New(t)
	deployDatabase(h, "branch=a", harness.Deployment("web").Replicas(0))

	removal := pauseAt(h, writeTo("deployments"), "destroy", inJSON("-l", "branch=a", "--yes", "--delete-data")...)
	h.Eventually("the StatefulSet to go", func() bool { return !h.Exists("StatefulSet/db") })
	h.Create(database("db", "").Labels("branch=b").Replicas(0))
	removal.resume()
	removal.Wait().Succeeds().Did(result.Kept, dbPVC)
	h.Expect(dbPVC, ".metadata.deletionTimestamp", "")
}
