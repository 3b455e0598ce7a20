package deploy_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestOwnerOfAnotherStacksObjectStays(t *testing.T) {
	t.Parallel()
	for name, makeDependant := range map[string]func(*harness.H, *harness.Manifest){
		"another stack's": func(h *harness.H, m *harness.Manifest) { deployAs(h, theirs, objects{m}).Succeeds() },
		"a shared one": func(h *harness.H, m *harness.Manifest) {
			deployAs(h, theirs, objects{m.Annotations(shared)}).Succeeds()
		},
		"kubectl's": func(h *harness.H, m *harness.Manifest) { kubectlApply(h, objects{m.Labels(theirs)}) },
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			owner := func() *harness.Manifest { return harness.ConfigMap("owner", "v=1").Annotations(replaceForce) }
			deploy(h, objects{placeholder(), owner()}).Succeeds()
			makeDependant(h, harness.ConfigMap("dependant").Merge(ownedBy(h, "ConfigMap/owner", false)))
			before := h.Snapshot("")

			kept(t, h, deploy(h, objects{placeholder()}).Succeeds(), "ConfigMap/owner", "it owns ConfigMap/dependant")
			refused(t, deploy(h, objects{placeholder(), owner().Merge("data: {v: '2'}")}), "it owns ConfigMap/dependant")
			refused(t, deploy(h, objects{placeholder()}, "--prune-first", "ConfigMap/owner"), "it owns ConfigMap/dependant")
			before.Unchanged()
		})
	}
}

func TestWhateverARemainingObjectRequiresStays(t *testing.T) {
	h := harness.New(t)
	crd := h.InstallCRD("Workload")
	remaining := func() objects {
		return objects{
			scaledToZero("web").Mounts("PersistentVolumeClaim/uploads").Merge("spec: {template: {spec: {serviceAccountName: app}}}"),
			crd.Instance("custom").Merge("spec: {template: {spec: {containers: [{name: main, envFrom: [{secretRef: {name: api}}]}]}}}"),
			harness.Object("rbac.authorization.k8s.io/v1", "RoleBinding", "app").Merge("roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}"),
			harness.Object("networking.k8s.io/v1", "Ingress", "web").Merge("spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}"),
		}
	}
	deploy(h, append(remaining(),
		harness.ServiceAccount("app").Merge("imagePullSecrets: [{name: pull}]"), harness.Secret("pull"), harness.Secret("api"), harness.Secret("unused"),
		harness.Object("rbac.authorization.k8s.io/v1", "Role", "reader"), serviceWithoutPods("web"),
		harness.PVC("uploads", h.StorageClass(storagev1.VolumeBindingImmediate, 1)))).Succeeds()

	out := deploy(h, remaining(), "--delete-data").Succeeds().Did(result.Pruned, "Secret/unused")
	for ref, referrer := range map[string]string{
		"ServiceAccount/app": "Deployment/web", "Secret/pull": "ServiceAccount/app", "PersistentVolumeClaim/uploads": "Deployment/web",
		"Secret/api": "Workload/custom", "Role/reader": "RoleBinding/app", "Service/web": "Ingress/web",
	} {
		kept(t, h, out, ref, referrer+" needs it")
	}
}

func TestWhatAnotherStackUsesStaysUntilItHasGone(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{placeholder(), harness.Secret("api", "token=value")}).Succeeds()
	deployAs(h, theirs, objects{scaledToZero("theirs").SecretEnv("TOKEN", "api", "token")}).Succeeds()
	const reason = "Deployment/theirs of stack branch=b needs it"
	destroy := func(selector string) *harness.Output {
		return h.Run("destroy", "-l", selector, "--yes", "-o", "json").Succeeds()
	}

	kept(t, h, deploy(h, objects{placeholder()}).Succeeds(), "Secret/api", reason)
	kept(t, h, destroy(ours).Did(result.Pruned, "ConfigMap/placeholder"), "Secret/api", reason)
	h.Run("list").Succeeds().Matches(`^branch=a +1 +leftovers`)
	destroy(theirs)
	destroy(ours).Did(result.Pruned, "Secret/api")
	check.Equal(t, "the Leases", h.Names("Lease", ""), nil)
}

func TestOwnerOfWhatAWorkloadUsesStays(t *testing.T) {
	h := harness.New(t)
	crd := h.InstallCRD("Database")
	web := func() *harness.Manifest { return scaledToZero("web").SecretEnv("PASSWORD", "db-app", "password") }
	deploy(h, objects{web(), crd.Instance("db")}).Succeeds()
	h.Create(harness.Secret("db-app", "password=value").Merge(ownedBy(h, crd.Ref("db"), true)))

	kept(t, h, deploy(h, objects{web()}).Succeeds(), "Database/db", "it owns Secret/db-app")
	deploy(h, objects{scaledToZero("web")}).Succeeds().Did(result.Pruned, "Database/db")
}

func TestTiesThatAppearAfterThePlanCount(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.ConfigMap("used"), harness.ConfigMap("owner")}).Succeeds()
	h.Write("theirs.yaml", objects{scaledToZero("theirs").ConfigEnv("used"), harness.Secret("dependant").Merge(ownedBy(h, "ConfigMap/owner", false))}.labelled(theirs)...)
	h.Write("app.yaml", harness.Deployment("web").Labels(ours).Does("unready; hold; ready"))

	slow := h.Start("deploy", "-f", "app.yaml", "-l", ours, "-o", "json").WaitFor("2 to prune")
	h.Run("deploy", "-f", "theirs.yaml", "-l", theirs).Succeeds()
	h.Eventually("web's pod", func() bool { return len(h.Names("Pod", "app=web")) > 0 })
	h.Release(h.Names("Pod", "app=web")[0])
	out := slow.Wait().Succeeds()
	kept(t, h, out, "ConfigMap/used", "Deployment/theirs of stack branch=b needs it")
	kept(t, h, out, "ConfigMap/owner", "it owns Secret/dependant")
}

func TestTaskThatStartsAfterThePlanIsLeftToFinish(t *testing.T) {
	h := harness.New(t)
	task := func() *harness.Manifest { return harness.Task("migrate").Does("hold; exit 0") }
	gated := task().Annotations("kdeploy/timeout-override=1s").Merge("spec: {schedulingGates: [{name: example.test/gate}]}")
	deploy(h, objects{gated}).TimesOut()
	first := h.Get("Pod/migrate").GetUID()

	release := make(chan struct{})
	held, p := h.WithProxy(proxy.When(func(r proxy.Request) bool { return r.IsWrite() && r.Resource == "configmaps" }, proxy.Block(release)))
	h.Write("app.yaml", objects{placeholder(), harness.Task("migrate").Does("exit 0")}.labelled(ours)...)
	second := held.Start("deploy", "-f", "app.yaml", "-l", ours)
	h.Eventually("the first wave", func() bool { return len(p.Requests(proxy.Request.IsStackWrite)) > 0 })
	h.Patch("Pod/migrate", "{spec: {schedulingGates: null}, metadata: {annotations: {kdeploy/timeout-override: null}}}")
	h.Await("Pod/migrate", ".status.phase", "Running")
	close(release)

	second.WaitFor("still running from an earlier deploy")
	check.Equal(t, "the Pod's UID", h.Get("Pod/migrate").GetUID(), first)
	h.Expect("Pod/migrate", ".metadata.deletionTimestamp", "")
	h.Release("migrate")
	second.Wait().Succeeds()
	if h.Get("Pod/migrate").GetUID() == first {
		t.Error("the task was not run again")
	}
}

// The proxy serves the Policies of one group under a second one, with other UIDs, as Calico's API server does.
func TestObjectServedUnderTwoGroupsStays(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"--no-server-side", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			h := harness.New(t)
			stored, alias := h.InstallCRD("Policy"), h.InNewNamespace().InstallCRD("Policy")
			deploy(h, objects{stored.Instance("deny")}, mode).Succeeds()
			seen := h.Get(stored.Ref("deny"))
			seen.SetUID("another-uid")
			metadata, err := json.Marshal(seen.Object["metadata"])
			check.NoError(t, err)
			list := `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList", "metadata": {"resourceVersion": "1"}, "items": [{"metadata": ` + string(metadata) + `}]}`
			aliased, p := h.WithProxy(proxy.When(func(r proxy.Request) bool { return r.IsList() && r.Group == alias.Group }, proxy.Respond(200, list)))

			deploy(aliased, objects{stored.Instance("deny")}, mode).Succeeds().Did(result.Pruned)
			deploy(aliased, objects{stored.Instance("deny").Merge("spec: {order: 1}")}, mode).Succeeds().Did(result.Pruned)
			deploy(aliased, objects{stored.Instance("deny").Merge("spec: {order: 1}")}, mode).Succeeds().Did(result.Pruned)
			p.ExpectNone(t, "deletions", func(r proxy.Request) bool { return r.Method == http.MethodDelete })
		})
	}
}

func TestFinalizerThatHoldsUpADeployIsNamed(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{placeholder()}).Succeeds()
	h.Patch("ConfigMap/placeholder", "metadata: {finalizers: [example.test/hold]}")
	check.NoError(t, h.Client.CoreV1().ConfigMaps(h.Namespace).Delete(t.Context(), "placeholder", metav1.DeleteOptions{}))

	waiting := h.Start("deploy", "-f", "app.yaml", "-l", ours).WaitFor("waiting for the finalizer example.test/hold to release ConfigMap/placeholder")
	h.Patch("ConfigMap/placeholder", "metadata: {finalizers: null}")
	waiting.Wait().Succeeds()
	h.Expect("ConfigMap/placeholder", ".metadata.deletionTimestamp", "")
}

func TestWhatOthersAddedToAWorkloadStaysToo(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{scaledToZero("web"), harness.Secret("added")}).Succeeds()
	h.Patch("Deployment/web", "spec: {template: {spec: {imagePullSecrets: [{name: added}]}}}")
	for _, flags := range [][]string{{"--no-preflight"}, nil} {
		kept(t, h, deploy(h, objects{scaledToZero("web").Env(fmt.Sprint("ROUND=", len(flags)))}, flags...).Succeeds(), "Secret/added", "Deployment/web needs it")
	}
}

func TestPodsCountWhenTheirWorkloadCannotBeListed(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.Secret("api", "token=value")}).Succeeds()
	deployAs(h, theirs, objects{harness.Deployment("theirs").SecretEnv("TOKEN", "api", "token")}).Succeeds()
	limited := h.WithRules(harness.Allow("", "secrets", "pods"), harness.Allow("coordination.k8s.io", "leases"))
	kept(t, h, limited.Run("destroy", "-l", ours, "--yes", "-o", "json").Succeeds(), "Secret/api", "needs it")
}

func TestPVCThatAStatefulSetNamesByOrdinalStays(t *testing.T) {
	h := harness.New(t)
	class := h.StorageClass(storagev1.VolumeBindingImmediate, 1)
	db := func() *harness.Manifest {
		return harness.Fixture("statefulset-with-pvc.yaml.tmpl", "name=db", "class="+class)[0].Replicas(0)
	}
	deploy(h, objects{db(), harness.PVC("data-db-0", class)}).Succeeds()
	kept(t, h, deploy(h, objects{db()}, "--delete-data").Succeeds(), "PersistentVolumeClaim/data-db-0", "StatefulSet/db needs it")
}

func TestPruneFirstIsNotStoppedByWhatIsPrunedLater(t *testing.T) {
	h := harness.New(t)
	stack := func(name string) objects {
		return objects{serviceWithoutPods(name), harness.Object("networking.k8s.io/v1", "Ingress", name).Merge("spec: {defaultBackend: {service: {name: " + name + ", port: {number: 80}}}}")}
	}
	deploy(h, stack("old")).Succeeds()
	deploy(h, stack("new"), "--prune-first", "Service/old").Succeeds().Did(result.Pruned, "Service/old", "Ingress/old")
	h.Absent("Service/old", "Ingress/old")
}
