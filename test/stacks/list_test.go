package stacks_test

import (
	"testing"
	"time"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestListShowsEachStack(t *testing.T) {
	h := harness.New(t)
	h.Run("list").Succeeds("No stacks found.")
	h.Run("deploy", with(stackOf(h, "app=shop,branch=a", harness.Deployment("web"), harness.Service("web")), "--current-sha", "0123456789abcdef", "--ttl", "7d")...).Succeeds()
	backdate(t, h, "app=shop,branch=a", 73*time.Hour)
	deployOne(h, "app=shop,branch=main", "main", "--ttl", "0")
	h.Run("deploy", with(stackOf(h, "app=blog", harness.Task("migrate").Does("exit 1")), "--labels", "team=x")...).Fails()

	h.Run("list").Succeeds().
		Matches(`^SELECTOR +OBJECTS +RESULT +REVISION +AGE +EXPIRES +LOCKED BY$`).
		Matches(`^app=blog +1 +failure +- +\w+ +- +-$`).
		Matches(`^app=shop,branch=a +2 +success +0123456789ab +3d1h +in 3d2\dh +-$`). // what controllers copied the stack annotation to is not counted
		Matches(`^app=shop,branch=main +1 +success +- +\w+ +pinned +-$`)
	check.Equal(t, "stacks of shop", selectors(listed(h, "-l", "app=shop")), []string{"app=shop,branch=a", "app=shop,branch=main"})
	check.Equal(t, "stacks by their --labels", selectors(listed(h, "-l", "team=x")), []string{"app=blog"})
	h.Run("list", inJSON("-l", "app=none")...).Succeeds(`"stacks": []`)
}

func TestListAllNamespaces(t *testing.T) {
	h := harness.New(t)
	other := h.InNewNamespace()
	selector := "test=" + h.Namespace
	deployOne(h, selector, "one")
	deploy(other, selector, harness.ConfigMap("one"), harness.ConfigMap("two"))

	check.Equal(t, "the number of stacks here", len(listed(h)), 1)
	h.Kdeploy("list", "-A", "-l", selector).Succeeds().Matches(`^NAMESPACE +SELECTOR`).
		Matches(`^` + h.Namespace + ` +` + selector + ` +1 `).Matches(`^` + other.Namespace + ` +` + selector + ` +2 `)
	h.WithRole("edit").Kdeploy("list", "-A").Fails("Leases")
}

func TestStackThatLostItsLeaseIsStillListed(t *testing.T) {
	h := harness.New(t)
	deployOne(h, "branch=a", "settings")
	h.Delete(leaseOf("branch=a"))

	h.Run("list").Succeeds().Matches(`^branch=a +1 +- `)
	h.WithStdin("main").Run("gc", "--key", "branch", "--keep-from", "-", "--yes").Succeeds()
	h.Absent("ConfigMap/settings")
}

func TestGlobalStackIsSeparateFromTheNamespacedOne(t *testing.T) {
	h := harness.New(t)
	selector, role := "test="+h.Namespace, "ClusterRole/"+h.Namespace
	globalLease := "Lease/" + lease.ID{Selector: selector, Global: true}.Name()
	deploy(h, selector, harness.ConfigMap("one"), harness.ConfigMap("two"))
	args := stackOf(h, selector, harness.Object("rbac.authorization.k8s.io/v1", "ClusterRole", h.Namespace))
	h.Kdeploy(with([]string{"diff", "--global", h.Context, "--exit-code"}, args...)...).Exits(2).Has("planned/" + role)
	h.Kdeploy(with([]string{"global-deploy", h.Context}, args...)...).Succeeds()
	h.Present(globalLease, leaseOf(selector))

	h.Run("list").Succeeds().Matches(`^` + selector + ` \(global\) +1 +success`).Matches(`^` + selector + ` +2 +success`)
	h.Run("status", "-l", selector, "--global").Succeeds(role).Lacks("ConfigMap")
	destroy(h, selector, "--global").Succeeds().Did(result.Pruned, role)
	h.Absent(role, globalLease)
	h.Present("ConfigMap/one", leaseOf(selector))
}
