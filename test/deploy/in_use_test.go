package deploy_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestOldPodsKeepTheirConfiguration(t *testing.T) {
	h := harness.New(t)
	version := func(name string) objects {
		return objects{harness.ConfigMap(name), harness.StatefulSet("db").ConfigEnv(name).Merge("spec: {updateStrategy: {type: OnDelete}}")}
	}
	deploy(h, version("config-v1")).Succeeds()
	for range 2 {
		kept(t, h, deploy(h, version("config-v2")).Succeeds(), "ConfigMap/config-v1", "StatefulSet/db needs it")
	}
	h.Delete("Pod/db-0")
	h.Await("Pod/db-0", ".spec.containers[0].envFrom[0].configMapRef.name", "config-v2")
	deploy(h, version("config-v2")).Succeeds().Did(result.Pruned, "ConfigMap/config-v1")
}

func TestAKeptWorkloadKeepsItsConfiguration(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{placeholder(), harness.ConfigMap("settings"), scaledToZero("web").ConfigEnv("settings").Annotations(shared)}).Succeeds()
	kept(t, h, deploy(h, objects{placeholder()}).Succeeds(), "ConfigMap/settings", "Deployment/web needs it")
	kept(t, h, h.Run("destroy", "-l", ours, "--yes", "-o", "json").Succeeds(), "ConfigMap/settings", "Deployment/web needs it")
}

func TestPullSecretsAndCertificatesAreNeeded(t *testing.T) {
	h := harness.New(t)
	users := func() objects {
		return objects{
			harness.ServiceAccount("app").Merge("imagePullSecrets: [{name: registry}]"),
			harness.Object("networking.k8s.io/v1", "Ingress", "web").Merge("spec: {rules: [{host: a.example.com}], tls: [{secretName: tls}]}"),
		}
	}
	deploy(h, append(users(), harness.Secret("registry", "a=b"), harness.Secret("tls", "a=b"))).Succeeds()
	out := deploy(h, users()).Succeeds()
	kept(t, h, out, "Secret/registry", "ServiceAccount/app needs it")
	kept(t, h, out, "Secret/tls", "Ingress/web needs it")
}

func TestARunningTaskOfAnotherNameIsLeftToFinish(t *testing.T) {
	h := harness.New(t)
	kubectlApply(h, objects{harness.Task("migrate-1").Does("hold; exit 0")}.labelled(ours))
	h.Await("Pod/migrate-1", ".status.phase", "Running")
	kept(t, h, deploy(h, objects{placeholder()}).Succeeds(), "Pod/migrate-1", "still running")
	h.Release("migrate-1")
	h.Await("Pod/migrate-1", ".status.phase", "Succeeded")
	deploy(h, objects{placeholder()}).Succeeds().Did(result.Pruned, "Pod/migrate-1")
}

func TestEphemeralPVCDoesNotKeepItsTaskFromBeingReplaced(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.Task("migrate")}).Succeeds()
	h.Create(harness.PVC("migrate-scratch", "").Merge(ownedBy(h, "Pod/migrate", true)))
	deploy(h, objects{harness.Task("migrate")}).Succeeds().Did(result.Replaced, "Pod/migrate")
}

func TestTheOwnerOfASharedObjectStaysWhateverItsLabels(t *testing.T) {
	h := harness.New(t)
	crd := h.InstallCRD("Database")
	deployAs(h, theirs, objects{harness.Secret("common", "a=b").Annotations(shared)}).Succeeds()
	deploy(h, objects{placeholder(), crd.Instance("db")}).Succeeds()
	h.Patch("Secret/common", ownedBy(h, crd.Ref("db"), false))

	if got := deploy(h, objects{placeholder()}).Succeeds().Resource("Database/db"); got.Action != result.Kept || !strings.Contains(got.Message, "Secret/common") {
		t.Errorf("the owner is %s (%s)", got.Action, got.Message)
	}
	refused(t, deploy(h, objects{placeholder(), crd.Instance("db").Annotations(replaceForce)}), "it owns Secret/common")
	h.Run("destroy", "-l", ours, "--yes").Succeeds()
	h.Present(crd.Ref("db"), "Secret/common")
}

func TestARecreatedServiceIsCheckedBeforeTheOldOneGoes(t *testing.T) {
	h := harness.New(t)
	service := func(name, port string) *harness.Manifest {
		return serviceWithoutPods(name).Annotations(replaceForce).Merge("spec: {type: NodePort, ports: [{port: 80, " + port + "}]}")
	}
	deploy(h, objects{service("web", "name: http")}).Succeeds()
	deployAs(h, theirs, objects{service("other", "name: http")}).Succeeds()
	own, taken := h.Field("Service/web", ".spec.ports[0].nodePort"), h.Field("Service/other", ".spec.ports[0].nodePort")

	before := h.Snapshot("")
	refused(t, deploy(h, objects{service("web", "name: Bad_Name, nodePort: "+own)}), "spec.ports[0].name")
	refused(t, deploy(h, objects{service("web", "nodePort: "+taken)}), "already allocated")
	before.Unchanged()
	deploy(h, objects{service("web", "name: web, nodePort: "+own)}).Succeeds().Did(result.Replaced, "Service/web")
}

func TestDryRunIsDeferredOnlyIfAnEarlierWaveResolvesItsError(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{placeholder(), serviceWithoutPods("old")}).Succeeds()
	before := h.Snapshot("")
	misspelt := harness.Object("v1", "Service", "new").Labels(ours)
	h.WriteText("typo.yaml", h.YAML(placeholder().Labels(ours), misspelt)+"spec: {prots: [{port: 80}]}\n")
	h.Run("deploy", "-f", "typo.yaml", "-l", ours, "--prune-first", "Service/old").Fails("spec.prots")

	task := harness.Task("migrate").Pod(func(spec *corev1.PodSpec) { spec.ServiceAccountName = "late" })
	refused(t, deploy(h, objects{placeholder(), serviceWithoutPods("old"), task, harness.ServiceAccount("late").Annotations("kdeploy/predeployed=false")}), `"late" not found`)
	before.Unchanged()
}

func TestAnotherDeploysTaskIsNotTakenForOurs(t *testing.T) {
	h := harness.New(t)
	raced := withConcurrentWrite(t, h, "POST", "migrate", func(ctx context.Context) error {
		_, err := h.Client.CoreV1().Pods(h.Namespace).Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "migrate", Labels: map[string]string{"branch": "a"}, Annotations: map[string]string{"kdeploy/stack": ours}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: harness.OtherImage, ImagePullPolicy: corev1.PullNever}}},
		}, metav1.CreateOptions{})
		return err
	})
	failed(t, deploy(raced, objects{harness.Task("migrate")}), "another deploy")
	h.Expect("Pod/migrate", ".spec.containers[0].image", harness.OtherImage)
}

func TestAnEmptyPipePrunesNothing(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{placeholder(), harness.ConfigMap("piped")}).Succeeds()
	h.Write("placeholder.yaml", placeholder().Labels(ours))
	h.StartProgram("bash", "-c", fmt.Sprintf("%q deploy -l %s -f placeholder.yaml <(false)", h.Binary(), ours)).Wait().Fails("no resources came through the pipe")
	h.Present("ConfigMap/piped")
}
