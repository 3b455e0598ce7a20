package deploy_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestLabelsThatWereNotAppliedDoNotMakeAnObjectPrunable(t *testing.T) {
	h := harness.New(t)
	// The server gives a ReplicationController with no labels those of its pods.
	defaulted := func(name string) *harness.Manifest {
		return harness.Object("v1", "ReplicationController", name).Merge(
			"spec: {replicas: 0, template: {metadata: {labels: {branch: a}}, spec: {containers: [{name: main, image: busybox}]}}}")
	}
	kubectlApply(h, objects{defaulted("client"), harness.ConfigMap("relabelled")})
	kubectlApply(h, objects{defaulted("server")}, "--server-side")
	h.Kubectl("label", "configmap", "relabelled", ours).Succeeds()

	out := deploy(h, objects{placeholder()}, "--adopt-all").Succeeds()
	for _, ref := range []string{"ReplicationController/client", "ReplicationController/server", "ConfigMap/relabelled"} {
		kept(t, h, out, ref, "the selector's labels were not applied to it")
	}
}

func TestCopiedStackAnnotationDoesNotMakeAnObjectPrunable(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"--no-server-side", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			h := harness.New(t)
			stack := objects{harness.Secret("source", "key=value"), scaledToZero("web").PodLabels(ours), harness.Service("web")}
			deploy(h, stack, mode).Succeeds()
			source := harness.Typed[corev1.Secret](h, "Secret/source")
			for name, metadata := range map[string]metav1.ObjectMeta{
				"copy":  {},
				"clone": {ManagedFields: source.ManagedFields},
				"child": {OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(source, corev1.SchemeGroupVersion.WithKind("Secret"))}},
			} {
				metadata.Name, metadata.Labels, metadata.Annotations = name, source.Labels, source.Annotations
				if _, err := h.Client.CoreV1().Secrets(h.Namespace).Create(t.Context(), &corev1.Secret{ObjectMeta: metadata}, metav1.CreateOptions{}); err != nil {
					t.Fatal(err)
				}
			}
			h.Await("Endpoints/web", ".metadata.labels.branch", "a")

			watched, p := h.WithProxy(nil)
			out := deploy(watched, stack, mode, "--adopt-all").Succeeds().Did(result.Kept, "Secret/copy", "Secret/clone")
			kept(t, h, out, "Secret/copy", "neither kdeploy nor kubectl apply applied it")
			expectWrites(t, p)
		})
	}
}

func TestOnlyKubectlApplyMakesAnObjectPrunable(t *testing.T) {
	h := harness.New(t)
	kubectlApply(h, objects{harness.ConfigMap("client"), harness.ConfigMap("misnamed")}.labelled(ours))
	kubectlApply(h, objects{harness.ConfigMap("server").Labels(ours)}, "--server-side")
	kubectlApply(h, objects{harness.ConfigMap("operator").Labels(ours)}, "--server-side", "--field-manager=operator")
	h.Create(harness.ConfigMap("created").Labels(ours))
	h.Kubectl("annotate", "configmap", "misnamed", "--overwrite", "--field-manager=kubectl-client-side-apply",
		corev1.LastAppliedConfigAnnotation+"="+h.Field("ConfigMap/client", lastAppliedPath)).Succeeds()

	before := h.Snapshot("")
	deploy(h, objects{placeholder()}).Succeeds().Did(result.Kept, "ConfigMap/operator", "ConfigMap/created", "ConfigMap/misnamed")
	before.Changed("created ConfigMap/placeholder", "deleted ConfigMap/client", "deleted ConfigMap/server")
}

func TestControlledObjectsAndOwnersOfWhatStaysAreKept(t *testing.T) {
	h := harness.New(t)
	common := harness.ConfigMap("common").Annotations(shared)
	deploy(h, objects{placeholder(), common, harness.ConfigMap("controlled"), harness.ConfigMap("owned"), harness.ConfigMap("parent"), harness.ConfigMap("host")}).Succeeds()
	h.Patch("ConfigMap/controlled", ownedBy(h, "ConfigMap/placeholder", true))
	h.Patch("ConfigMap/owned", ownedBy(h, "ConfigMap/placeholder", false))
	h.Patch("ConfigMap/placeholder", ownedBy(h, "ConfigMap/parent", false))
	h.Patch("ConfigMap/common", ownedBy(h, "ConfigMap/host", false))

	out := deploy(h, objects{placeholder()}).Succeeds().Did(result.Pruned, "ConfigMap/owned")
	kept(t, h, out, "ConfigMap/controlled", "ConfigMap/placeholder controls it")
	kept(t, h, out, "ConfigMap/parent", "it owns ConfigMap/placeholder")
	kept(t, h, out, "ConfigMap/host", "it owns ConfigMap/common")
}

func TestObjectSurvivesAMoveToAnotherAPIVersion(t *testing.T) {
	h := harness.New(t)
	autoscaler := func(version string) objects {
		return objects{harness.Object("autoscaling/"+version, "HorizontalPodAutoscaler", "web").Merge(scalesWeb)}
	}
	deploy(h, autoscaler("v1"), "--no-verify-result").Succeeds()
	uid := h.Field("HorizontalPodAutoscaler/web", ".metadata.uid")
	for _, version := range []string{"v2", "v1"} {
		deploy(h, autoscaler(version), "--no-verify-result").Succeeds().Did(result.Pruned)
		h.Expect("HorizontalPodAutoscaler/web", ".metadata.uid", uid)
	}
}

func TestConfigurationThatAWorkloadNeedsIsKept(t *testing.T) {
	h := harness.New(t)
	users := objects{scaledToZero("web").ConfigEnv("settings").SecretEnv("TOKEN", "api", "token"), harness.CronJob("nightly").Mounts("Secret/files")}
	deploy(h, append(objects{harness.ConfigMap("settings"), harness.Secret("api"), harness.Secret("files"), harness.Secret("settings")}, users...)).Succeeds()
	out := deploy(h, users).Succeeds().Did(result.Pruned, "Secret/settings")
	kept(t, h, out, "ConfigMap/settings", "Deployment/web needs it")
	kept(t, h, out, "Secret/api", "Deployment/web needs it")
	kept(t, h, out, "Secret/files", "CronJob/nightly needs it")
}

func TestWorkloadThatIsNeverUpdatedKeepsItsConfiguration(t *testing.T) {
	h := harness.New(t)
	version := func(name string) objects {
		return objects{harness.ConfigMap(name), scaledToZero("web").ConfigEnv(name).Annotations(createOnly)}
	}
	deploy(h, version("config-v1")).Succeeds()
	kept(t, h, deploy(h, version("config-v2")).Succeeds(), "ConfigMap/config-v1", "Deployment/web needs it")
}

func statefulSetWithPVC(name, whenDeleted string) *harness.Manifest {
	return harness.Fixture("statefulset-with-pvc.yaml.tmpl", "name="+name, "class=")[0].Replicas(0).
		Merge("spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: " + whenDeleted + "}}")
}

func TestDataGoesOnlyOnRequest(t *testing.T) {
	h := harness.New(t)
	class := h.StorageClass(storagev1.VolumeBindingWaitForFirstConsumer, 0)
	deploy(h, objects{placeholder(), harness.PVC("files", class), statefulSetWithPVC("deleting", "Delete"), statefulSetWithPVC("retaining", "Retain"),
		harness.ConfigMap("database"), harness.ConfigMap("archive")}, "--no-verify-result").Succeeds()
	h.Create(harness.Secret("between").Merge(ownedBy(h, "ConfigMap/database", true)))
	h.Create(harness.PVC("tables", "").Merge(ownedBy(h, "Secret/between", true)),
		harness.PVC("history", "").Annotations(shared).Merge(ownedBy(h, "ConfigMap/archive", false)))

	out := deploy(h, objects{placeholder()}).Succeeds().Did(result.Pruned, "StatefulSet/retaining")
	kept(t, h, out, "PersistentVolumeClaim/files", "it holds data (--delete-data deletes it)")
	kept(t, h, out, "StatefulSet/deleting", "would delete its PVCs")
	kept(t, h, out, "ConfigMap/database", "would delete the PVC tables")

	out = deploy(h, objects{placeholder()}, "--delete-data").Succeeds().Did(result.Pruned, "PersistentVolumeClaim/files", "StatefulSet/deleting", "ConfigMap/database")
	kept(t, h, out, "ConfigMap/archive", "the shared PVC history")
	h.Absent("PersistentVolumeClaim/files", "StatefulSet/deleting", "ConfigMap/database")
}

func TestClusterScopedObjectsAreOutOfReach(t *testing.T) {
	h := harness.New(t)
	selector := "test=" + h.Namespace
	crd := h.InstallCRD("Widget")
	volume := h.StorageClass(storagev1.VolumeBindingImmediate, 1) + "-0"
	kubectlApply(h, objects{crd.Manifest(), harness.Object("v1", "Namespace", h.Namespace), harness.Object("v1", "PersistentVolume", volume)}.labelled(selector))
	deployAs(h, selector, objects{placeholder()}, "--delete-data", "--adopt-all").Succeeds().Did(result.Pruned)
	h.Present("Namespace/"+h.Namespace, "PersistentVolume/"+volume, "CustomResourceDefinition/"+crd.Name())
}
