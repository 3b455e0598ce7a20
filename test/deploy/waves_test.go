package deploy_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"testing"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func expectOrder(t *testing.T, p *proxy.Proxy, want ...string) {
	t.Helper()
	got := slices.DeleteFunc(writes(p), func(write string) bool { return !slices.Contains(want, write) })
	if len(want) < 2 || !slices.Equal(got, want) {
		t.Errorf("the writes are %q, want %q among them, in order and once each", writes(p), want)
	}
}

func TestWavesRunInOrderAndWriteEachObjectOnce(t *testing.T) {
	h := harness.New(t)
	crd := h.InstallCRD("Widget")
	watched, p := h.WithProxy(nil)
	stack := objects{
		scaledToZero("web"), harness.ConfigMap("late").Annotations("krane.shopify.io/predeployed=false"), harness.Task("migrate"),
		scaledToZero("db").Annotations(predeployed), harness.Service("db"), crd.Instance("w"), roleBinding("reader"), role("reader"), harness.Secret("api"),
		harness.Object("networking.k8s.io/v1", "NetworkPolicy", "rules").Merge("spec: {podSelector: {matchLabels: {app: none}}}"),
	}
	deploy(watched, stack).Succeeds()
	expectOrder(t, p, "POST networkpolicies/rules", "POST roles/reader", "POST rolebindings/who", "POST widgets/w", "POST deployments/db", "POST pods/migrate", "POST deployments/web")
	expectOrder(t, p, "POST secrets/api", "POST pods/migrate", "POST configmaps/late")
	expectOrder(t, p, "POST networkpolicies/rules", "POST services/db", "POST deployments/db")
	if all := writes(p); len(all) != len(stack) {
		t.Errorf("%d objects took the writes %q", len(stack), all)
	}
	p.ExpectNone(t, "writes without the stack annotation", func(r proxy.Request) bool {
		return r.IsStackWrite() && !bytes.Contains(r.Body, []byte(`"kdeploy/stack":"branch=a"`))
	})
}

func TestEachWaveWaitsForTheOneBefore(t *testing.T) {
	h := harness.New(t)
	h.Write("app.yaml", objects{harness.StatefulSet("db").Does("unready; hold; ready").Annotations(predeployed),
		harness.Task("migrate").Does("hold; exit 0"), scaledToZero("web")}.labelled(ours)...)
	running := h.Start("deploy", "-f", "app.yaml", "-l", ours, "--no-verify-result")
	h.Await("Pod/db-0", ".status.phase", "Running")
	h.Absent("Pod/migrate")
	h.Release("db-0")
	h.Await("Pod/migrate", ".status.phase", "Running")
	h.Absent("Deployment/web")
	h.Release("migrate")
	running.Wait().Succeeds()
	h.Present("Deployment/web")
}

func TestFailedTaskStopsTheDeploy(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.Job("migrate").Does("log no such table; exit 3").Annotations(predeployed), scaledToZero("web")}).
		Fails("no such table").Did(result.Skipped, "Deployment/web")
	h.Absent("Deployment/web")
}

func TestPVCThatWaitsForItsPodDoesNotHoldUpTheWaves(t *testing.T) {
	h := harness.New(t)
	class := h.StorageClass(storagev1.VolumeBindingWaitForFirstConsumer, 1)
	deploy(h, objects{harness.PVC("files", class), harness.Job("fill").Mounts("PersistentVolumeClaim/files")}).Succeeds()
	h.Expect("PersistentVolumeClaim/files", ".status.phase", "Bound")
}

func TestGeneratedNamesAreMadeAnewAndTheOldOnesPruned(t *testing.T) {
	h := harness.New(t)
	stack := objects{harness.Task("migrate-"), harness.Secret("token-", "key=value")}
	deploy(h, stack).Succeeds()
	old := []string{"Pod/" + h.Names("Pod", ours)[0], "Secret/" + h.Names("Secret", ours)[0]}
	out := deploy(h, stack).Succeeds().Did(result.Pruned, old...)
	h.Absent(old...)
	out.Did(result.Created, "Pod/"+h.Names("Pod", ours)[0], "Secret/"+h.Names("Secret", ours)[0])
}

func TestRunningGeneratedJobOutlivesTheNextDeploy(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.Job("backfill-").Does("hold; exit 0")}, "--no-verify-result").Succeeds()
	job := "Job/" + h.Names("Job", ours)[0]
	kept(t, h, deploy(h, objects{placeholder()}).Succeeds(), job, "it is still running")
}

func TestOldResultsAreNeverReused(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"--no-server-side", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			h := harness.New(t)
			stack := func(version string) objects {
				return objects{harness.Task("pod"), harness.Job("task").Annotations(predeployed), harness.Job("same"), harness.Job("changed").Env("V=" + version)}
			}
			deploy(h, stack("1"), mode).Succeeds()
			before := h.Snapshot("")
			deploy(h, stack("2"), mode).Succeeds().Did(result.Replaced, "Pod/pod", "Job/task", "Job/changed")
			before.Changed("replaced Pod/pod", "replaced Job/task", "replaced Job/changed")
		})
	}
}

func TestFailedJobRunsAgain(t *testing.T) {
	h := harness.New(t)
	job := objects{harness.Job("check").Does("log not today; exit 1")}
	deploy(h, job).Fails("not today")
	h.Await("Job/check", `.status.conditions[?(@.type=="Failed")].status`, "True")
	before := h.Snapshot("")
	deploy(h, job).Fails().Did(result.Replaced, "Job/check")
	before.Changed("replaced Job/check")
}

func TestRunningJobIsAwaitedBeforeItIsReplaced(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.Job("long").Does("hold; exit 0")}, "--no-verify-result").Succeeds()
	h.Eventually("the Job's pod", func() bool { return len(h.Names("Pod", "")) == 1 })
	h.Await("Pod/"+h.Names("Pod", "")[0], ".status.phase", "Running")
	before := h.Snapshot("")
	refused(t, deploy(h, objects{harness.Job("long")}, "--no-verify-result"), "Job/long: spec.template", "immutable")

	running := h.Start("deploy", "-f", "app.yaml", "-l", ours).WaitFor("still running from an earlier deploy")
	before.Unchanged()
	h.Release(h.Names("Pod", "")[0])
	running.Wait().Succeeds()
	before.Changed("replaced Job/long")
}

func TestMethodOverrides(t *testing.T) {
	h := harness.New(t)
	stack := func(value string) (all objects) {
		for _, method := range []string{"create", "replace", "replace-force"} {
			all = append(all, harness.ConfigMap(method, "key="+value).Annotations("krane.shopify.io/deploy-method-override="+method))
		}
		return append(all, scaledToZero("web").Annotations("kdeploy/deploy-method-override=replace"))
	}
	deploy(h, stack("1")).Succeeds()
	before := h.Snapshot("")
	deploy(h, stack("1")).Succeeds().Did(result.Configured).Did(result.Replaced)
	before.Unchanged()

	h.Patch("ConfigMap/replace", "data: {foreign: x}")
	deploy(h, stack("2")).Succeeds()
	before.Changed("changed ConfigMap/replace", "replaced ConfigMap/replace-force")
	h.Expect("ConfigMap/replace", ".data", `{"key":"2"}`)
	h.Expect("ConfigMap/replace-force", ".data.key", "2")
	deploy(h, objects{placeholder()}).Succeeds().Did(result.Pruned, "ConfigMap/create", "ConfigMap/replace", "ConfigMap/replace-force", "Deployment/web")
}

func TestCreateMethodOnlyAnnotatesWhatItAdopts(t *testing.T) {
	h := harness.New(t)
	kubectlApply(h, objects{harness.ConfigMap("seed", "key=old")})
	deploy(h, objects{harness.ConfigMap("seed", "key=new").Annotations(createOnly)}, "--adopt").Succeeds()
	h.Expect("ConfigMap/seed", ".data.key", "old")
	deploy(h, objects{placeholder()}).Succeeds().Did(result.Pruned, "ConfigMap/seed")
}

func TestReplaceForceDeletesNothingUnlessItIsSafe(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{statefulSetWithPVC("db", "Delete"), scaledToZero("web")}).Succeeds()
	before := h.Snapshot("")
	db := statefulSetWithPVC("db", "Delete").Env("A=1").Annotations(replaceForce)
	refused(t, deploy(h, objects{db, scaledToZero("web").Replicas(-1).Annotations(replaceForce)}), "would delete its PVCs", "Deployment/web: spec.replicas")
	before.Unchanged()
	deploy(h, objects{db, scaledToZero("web")}, "--delete-data").Succeeds()
	before.Changed("replaced StatefulSet/db")
}

func TestNewServicesComeBeforeTheTasksAndLiveOnesChangeAfter(t *testing.T) {
	h := harness.New(t)
	external := func(name, host string) *harness.Manifest {
		return harness.Service(name).Merge("spec: {type: ExternalName, externalName: " + host + ", selector: null}")
	}
	deploy(h, objects{external("live", "old.example.test")}).Succeeds()
	watched, p := h.WithProxy(nil)
	deploy(watched, objects{harness.Task("migrate").Does("exit 0"), external("live", "new.example.test"), external("db", "db.example.test")}).Succeeds()
	expectWrites(t, p, "POST services/db", "POST pods/migrate", "PATCH services/live")
}

// The proxy plays KEDA's webhook, which looks for the target of a ScaledObject.
func TestAutoscalerIsWrittenAfterItsTarget(t *testing.T) {
	h := harness.New(t)
	crd := h.InstallCRD("Scaler")
	admitted, p := h.WithProxy(func(r proxy.Request) proxy.Action {
		if r.Resource != crd.Plural() || r.Method == http.MethodGet {
			return nil
		}
		if _, err := h.Client.AppsV1().Deployments(h.Namespace).Get(t.Context(), "web", metav1.GetOptions{}); err != nil {
			return proxy.Fail(apierrors.NewBadRequest(`admission webhook "scaler.example.test" denied the request: no target`))
		}
		return nil
	})
	deploy(admitted, objects{crd.Instance("web").Merge("spec: {scaleTargetRef: {name: web}}"), scaledToZero("web")}).Succeeds()
	expectWrites(t, p, "POST deployments/web", "POST scalers/web")
	h.Present(crd.Ref("web"))
}

func TestUnchangedDeployMakesFewRequests(t *testing.T) {
	h := harness.New(t)
	stack := func() (all objects) {
		for i := range 50 {
			name := fmt.Sprint("app-", i)
			all = append(all, harness.ConfigMap(name, "a=b"), harness.Secret(name, "a=value"), harness.Service(name), scaledToZero(name))
		}
		return all
	}
	deploy(h, stack()).Succeeds()
	watched, p := h.WithProxy(nil)
	deploy(watched, stack()).Succeeds().Did(result.Configured)
	// Other tests' CRDs are not the stack's cost.
	if requests := p.Requests(func(r proxy.Request) bool { return !kube.IsCustom(schema.GroupKind{Group: r.Group}) }); len(requests) > 45 {
		t.Errorf("it made %d requests: %v", len(requests), requests)
	}
}
