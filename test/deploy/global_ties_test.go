package deploy_test

import (
	"net/http"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestGlobalPruneSeesEveryNamespace(t *testing.T) {
	h := harness.New(t)
	elsewhere, selector := h.InNewNamespace(), "owner="+h.Namespace
	crd := h.InstallCRD("Tenant", "spec: {scope: Cluster}")
	role := func(suffix string) *harness.Manifest {
		return harness.Object("rbac.authorization.k8s.io/v1", "ClusterRole", h.Namespace+suffix)
	}
	global := func(user *harness.H, manifests objects, flags ...string) *harness.Output {
		h.Write("global.yaml", manifests.labelled(selector)...)
		return user.Kdeploy(append([]string{"global-deploy", "-f", "global.yaml", "-l", selector, "-o", "json"}, flags...)...).Succeeds()
	}
	global(h, objects{role("-anchor"), role("-bound"), crd.Instance("shop"), crd.Instance("team")})
	team := h.InNewNamespace()
	h.Patch("Namespace/"+team.Namespace, ownedBy(h, crd.Ref("team"), true))
	elsewhere.Create(harness.PVC("data", "").Merge(ownedBy(h, crd.Ref("shop"), true)),
		harness.Object("rbac.authorization.k8s.io/v1", "RoleBinding", "app").
			Merge("roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "+h.Namespace+"-bound}"))

	out := global(h, objects{role("-anchor")})
	kept(t, h, out, "Tenant/shop", "would delete the PVC data in namespace "+elsewhere.Namespace)
	kept(t, h, out, "ClusterRole/"+h.Namespace+"-bound", "RoleBinding/app in namespace "+elsewhere.Namespace+" needs it")

	kept(t, h, out, "Tenant/team", "it owns Namespace/"+team.Namespace)
	h.Patch("Namespace/"+team.Namespace, "metadata: {ownerReferences: null}")

	blind, _ := h.WithProxy(proxy.When(func(r proxy.Request) bool { return r.Resource == "persistentvolumeclaims" }, proxy.Status(http.StatusForbidden)))
	kept(t, h, global(blind, objects{role("-anchor")}), "Tenant/shop", "cannot see whether it owns any PVC")
	elsewhere.Present("PersistentVolumeClaim/data")

	elsewhere.Delete("RoleBinding/app")
	h.Run("destroy", "--global", "-l", selector, "--yes", "--delete-data").Succeeds()
	h.Absent(crd.Ref("shop"), "ClusterRole/"+h.Namespace+"-bound")
}

func TestCRDOfAnotherStacksObjectStays(t *testing.T) {
	h := harness.New(t)
	crd, selector := h.CRD("Widget"), "owner="+h.Namespace
	h.Write("global.yaml", crd.Manifest().Labels(selector))
	h.Kdeploy("global-deploy", "-f", "global.yaml", "-l", selector).Succeeds()
	h.Write("app.yaml", crd.Instance("w").Labels(ours))
	h.Eventually("the kind to be served", func() bool { return h.Run("deploy", "-f", "app.yaml", "-l", ours).Code == 0 })
	destroy := []string{"--global", "-l", selector, "--yes", "--delete-data", "-o", "json"}

	kept(t, h, h.Run("destroy", destroy...).Succeeds(), "CustomResourceDefinition/"+crd.Name(), "it owns Widget/w")
	blind, _ := h.WithProxy(proxy.When(func(r proxy.Request) bool { return r.Resource == crd.Plural() }, proxy.Status(http.StatusForbidden)))
	kept(t, h, blind.Run("destroy", destroy...).Succeeds(), "CustomResourceDefinition/"+crd.Name(), "cannot be listed")
	h.Run("destroy", "-l", ours, "--yes").Succeeds()
	h.Run("destroy", destroy...).Succeeds().Did(result.Pruned, "CustomResourceDefinition/"+crd.Name())
}
