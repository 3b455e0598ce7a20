package rollout_test

import (
	"testing"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

// slowWeb keeps a wait going until finishWeb.
func slowWeb() *harness.Manifest { return harness.Deployment("web").Does(readyOnRelease) }

func finishWeb(h *harness.H) { release(h, awaitPod(h, "app=web", ".status.phase", "Running")) }

const (
	webIsAwaited     = "1 of 1 replicas updated"
	crashesOnRelease = "unready; ready; hold; exit 3"
)

func crash(h *harness.H, workload, app string) {
	releaseApp(h, app)
	h.Eventually("the crash", func() bool { return h.Field(workload, ".status.readyReplicas") == "" })
}

func TestVerdictHoldsForTheWholeStackWhenTheWaitEnds(t *testing.T) {
	t.Parallel()
	const api, settings, token, data = "Deployment/api", "ConfigMap/settings", "Secret/token", "PersistentVolumeClaim/data"
	for name, test := range map[string]struct {
		disrupt   func(*harness.H)
		ref, says string
	}{
		"crashes":          {func(h *harness.H) { crash(h, api, "api") }, api, "crash loop"},
		"deleted":          {func(h *harness.H) { h.Delete(api) }, api, "deleted"},
		"edited":           {func(h *harness.H) { h.Kubectl("set", "env", api, "MODE=debug").Succeeds() }, api, "someone else changed"},
		"scaled to 0":      {func(h *harness.H) { h.Kubectl("scale", api, "--replicas=0").Succeeds() }, api, "someone scaled it to 0"},
		"ConfigMap edited": {func(h *harness.H) { h.Patch(settings, "data: {mode: other}") }, settings, "changed its data"},
		"Secret replaced":  {func(h *harness.H) { h.Delete(token); h.Create(harness.Secret("token").Labels(selector)) }, token, "deleted or replaced"},
		"PVC lost": {func(h *harness.H) {
			volume := "PersistentVolume/" + h.Field(data, ".spec.volumeName")
			h.Patch(volume, "spec: {claimRef: {name: other, uid: other}}")
			h.Patch(data, "metadata: {annotations: {example.test/sync: now}}")
			h.Await(data, ".status.phase", "Lost")
		}, data, "lost its volume"},
	} {
		for when, annotations := range map[string]string{"last wave": "kdeploy/predeployed=false", "earlier wave": "kdeploy/predeployed=true"} {
			t.Run(name+" in the "+when, func(t *testing.T) {
				h := harness.New(t)
				stack := []*harness.Manifest{
					harness.Deployment("api").Does(crashesOnRelease), harness.ConfigMap("settings", "mode=live"), harness.Secret("token", "key=some-value"),
					harness.PVC("data", h.StorageClass(storagev1.VolumeBindingImmediate, 1)),
				}
				write(h, append(stack, harness.ConfigMap("old"))...)
				deploy(h).Succeeds()
				write(h, append(stack, slowWeb().Annotations(annotations))...)
				running := startDeploy(h).WaitFor(webIsAwaited)
				test.disrupt(h)
				finishWeb(h)
				expect(t, running.Wait().Fails(), test.ref, result.Failed, test.says)
				h.Present("ConfigMap/old")
			})
		}
	}
}

func TestWorkloadThatLosesReadinessIsAwaitedAgain(t *testing.T) {
	h := harness.New(t)
	api := harness.Deployment("api").Does("unready; ready; hold; unready")
	write(h, api)
	deploy(h).Succeeds()
	write(h, api.Annotations(shortTimeout), slowWeb())
	running := startDeploy(h).WaitFor(webIsAwaited)
	releaseApp(h, "api")
	h.Await("Deployment/api", ".status.unavailableReplicas", "1")
	finishWeb(h)
	expect(t, running.Wait().TimesOut(), "Deployment/api", result.TimedOut, "readiness probe")
}

func TestAutoscalingAndReloadsDoNotFailAReadyWorkload(t *testing.T) {
	h := harness.New(t)
	stack := []*harness.Manifest{
		harness.Deployment("api").Does(readyOnRelease), harness.Deployment("idle").Does("unready; ready"), harness.Deployment("reloaded").Does("unready; ready"),
	}
	write(h, stack...)
	first := startDeploy(h)
	release(h, awaitPod(h, "app=api", ".status.phase", "Running"))
	first.Wait().Succeeds()

	write(h, append(stack, slowWeb())...)
	running := startDeploy(h).WaitFor(webIsAwaited)
	h.Patch("Deployment/api", "spec: {replicas: 2}") // The new pod never becomes ready.
	h.Create(harness.Object("autoscaling/v2", "HorizontalPodAutoscaler", "keda-hpa-idle").Labels("scaledobject.keda.sh/name=idle").
		Merge("spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: idle}}"))
	h.Kubectl("scale", "deployment/idle", "--replicas=0").Succeeds()
	h.Kubectl("set", "env", "deployment/reloaded", "STAKATER_SETTINGS_CONFIGMAP=1").Succeeds()
	h.Await("Deployment/api", ".status.unavailableReplicas", "1")
	finishWeb(h)
	out := running.Wait().Succeeds("warning: Deployment/idle: has no pods: its autoscaler scaled it to 0")
	expect(t, out, "Deployment/api", result.Ready, "scaled from 1 to 2")
	h.Expect("Deployment/reloaded", ".status.updatedReplicas", "1")
}

func TestStatusWaitJudgesTheWholeStackAtItsEnd(t *testing.T) {
	h := harness.New(t)
	write(h, harness.ConfigMap("settings"), slowWeb())
	deploy(h, "--no-verify-result").Succeeds()
	running := h.Start("status", "-l", selector, "--wait", "-o", "json").WaitFor(webIsAwaited)
	h.Delete("ConfigMap/settings")
	finishWeb(h)
	expect(t, running.Wait().Fails(), "ConfigMap/settings", result.Failed, "deleted")
}

func TestGlobalDeployJudgesTheWholeStackAtItsEnd(t *testing.T) {
	h := harness.New(t)
	own := "stack=" + h.Namespace
	role := "ClusterRole/" + h.Namespace
	widgets := h.InstallCRD("Widget", "{spec: {scope: Cluster}, metadata: {annotations: {kdeploy/instance-rollout-conditions: 'true', kdeploy/predeployed: 'false'}}}")
	h.Write("global.yaml", harness.Labelled(own, harness.Object("rbac.authorization.k8s.io/v1", "ClusterRole", h.Namespace), widgets.Instance("w"))...)
	running := h.StartKdeploy("global-deploy", h.Context, "-f", "global.yaml", "-l", own, "--no-prune", "-o", "json").WaitFor("no controller has reported")
	h.Delete(role)
	reportStatus(h, widgets.Ref("w"), 1, "conditions: [{type: Ready, status: 'True'}]")
	expect(t, running.Wait().Fails(), role, result.Failed, "deleted")
}

func TestRestartJudgesAllItsWorkloadsAtItsEnd(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("api").Does("unready; ready"), harness.StatefulSet("db").Does(readyOnRelease).Merge("spec: {updateStrategy: {type: OnDelete}}"))
	first := startDeploy(h)
	h.Release("db-0")
	first.Wait().Succeeds()
	old := uid(h, "Pod/db-0")

	running := h.Start("restart", "--deployments", "api", "--statefulsets", "db", "-o", "json").WaitFor("1 of 1 replicas available")
	h.Delete("Deployment/api")
	h.Eventually("a new pod", func() bool { uids := podUIDs(h, "db"); return len(uids) == 1 && uids[0] != old })
	h.Release("db-0")
	expect(t, running.Wait().Fails(), "Deployment/api", result.Failed, "deleted")
}
