package rollout_test

import (
	"bytes"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

// Without early failure, each of these would wait ten minutes and exit with 70.
func TestPodThatCannotBecomeReadyFailsEarly(t *testing.T) {
	t.Parallel()
	web := func() *harness.Manifest { return harness.Deployment("web") }
	for name, test := range map[string]struct {
		workload *harness.Manifest
		says     []string
	}{
		"missing image":            {web().Image(harness.MissingImage), []string{"container main cannot pull image " + harness.MissingImage}},
		"image that is not pulled": {web().Image(harness.MissingImage).Pod(neverPull), []string{"ErrImageNeverPull"}},
		"invalid image":            {web().Image("Not An Image"), []string{"invalid image name", "Not An Image"}},
		"missing ConfigMap":        {web().ConfigEnv("absent"), []string{`configmap "absent" not found`}},
		"missing Secret":           {web().SecretEnv("TOKEN", "absent", "token"), []string{`secret "absent" not found`}},
		"missing key":              {web().SecretEnv("TOKEN", "api", "absent"), []string{"couldn't find key absent in Secret"}},
		"missing volume":           {web().Mounts("Secret/absent"), []string{"a volume cannot be mounted", `secret "absent" not found`}},
		"cannot start":             {web().Does("unready; fail-start"), []string{"could not start", "/no-such-program"}},
		"out of memory":            {web().Does("unready; oom"), []string{"crash loop", "exit code 137"}},
		"init container":           {web().Init("setup", "log no schema; exit 2"), []string{"init container setup is in a crash loop", "exit code 2", "no schema"}},
		"server that exits with 0": {web().Does("log done; exit 0"), []string{"crash loop", "exit code 0", "done"}},
		"unprobed beside a probe":  {web().Does("unready; ready").Container("worker", "log no queue; sleep 1s; exit 4"), []string{"container worker is in a crash loop", "no queue"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			write(h, harness.Secret("api", "token=hunter2-hunter2"), test.workload)
			expect(t, deploy(h).Fails(), "Deployment/web", result.Failed, test.says...)
			h.Present("Deployment/web")
		})
	}
}

func neverPull(spec *corev1.PodSpec) { spec.Containers[0].ImagePullPolicy = corev1.PullNever }

// With no probe, a kubelet reports this container as ready for a moment.
func TestContainerThatExitsAtOnceFailsWithItsLastLine(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("web").Does("log starting; log cannot reach the database; exit 3"))
	deployAsText(h).Fails("Deployment/web failed: container main is in a crash loop", "exit code 3", "Result: FAILURE").
		Matches(`\| starting\n +\| cannot reach the database$`)
}

func TestCrashesFailEveryKindOfWorkload(t *testing.T) {
	t.Parallel()
	for kind, workload := range map[string]*harness.Manifest{
		"StatefulSet": harness.StatefulSet("web"),
		"DaemonSet":   harness.DaemonSet("web"),
		"ReplicaSet":  harness.Deployment("web").Merge("{kind: ReplicaSet, spec: {strategy: null}}"),
	} {
		t.Run(kind, func(t *testing.T) {
			h := harness.New(t)
			write(h, workload.Does("log boom; exit 3"))
			out := deploy(h).Fails()
			expect(t, out, kind+"/web", result.Failed, "crash loop", "boom")
			expectExitCode(t, out, kind+"/web", 3)
		})
	}
}

func TestPodsRefusedByQuota(t *testing.T) {
	t.Parallel()
	for kind, workload := range map[string]*harness.Manifest{
		"Deployment":  harness.Deployment("web"),
		"StatefulSet": harness.StatefulSet("web"),
		"DaemonSet":   harness.DaemonSet("web"),
		"Job":         harness.Job("web"),
	} {
		t.Run(kind, func(t *testing.T) {
			h := harness.New(t)
			podQuota(h, "0")
			write(h, workload)
			expect(t, deploy(h).Fails(), kind+"/web", result.Failed, "its pods are refused", "exceeded quota: pods")
			expectSame(t, "pods", h.Names("Pod", ""))
		})
	}
}

func TestPodsRefusedByAdmission(t *testing.T) {
	h := harness.New(t)
	restricted := []byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
	if _, err := h.Client.CoreV1().Namespaces().Patch(t.Context(), h.Namespace, types.MergePatchType, restricted, metav1.PatchOptions{}); err != nil {
		t.Fatal(err)
	}
	write(h, harness.Deployment("web"))
	expect(t, deploy(h).Fails(), "Deployment/web", result.Failed, "its pods are refused", "violates PodSecurity")
}

func TestFailedRolloutPrunesNothingAndARollbackSucceeds(t *testing.T) {
	h := harness.New(t)
	first := func() {
		write(h, harness.ConfigMap("config-v1", "MODE=1"), harness.Deployment("web").ConfigEnv("config-v1"))
	}
	first()
	deploy(h).Succeeds()
	serving := podUIDs(h, "web")

	write(h, harness.ConfigMap("config-v2", "MODE=2"), harness.Deployment("web").ConfigEnv("config-v2").Does("unready; log bad mode ${MODE}; exit 1"))
	out := deploy(h).Fails().Did(result.Pruned).Did(result.Kept, "ConfigMap/config-v1")
	expect(t, out, "Deployment/web", result.Failed, "bad mode 2", "1 old still running")
	h.Present("ConfigMap/config-v1", "ConfigMap/config-v2")

	// The crashing pod is still there, but it is of another revision now.
	first()
	deploy(h).Succeeds().Did(result.Pruned, "ConfigMap/config-v2")
	h.Absent("ConfigMap/config-v2")
	expectNotReplaced(t, h, "web", serving)
}

func TestRetryLooksAtThePodsOfAWorkloadThatSeemsHealthy(t *testing.T) {
	h := harness.New(t)
	write(h, harness.Deployment("web").Does("log boom; exit 3"))
	deploy(h).Fails()

	// The plan's read falls between two crashes.
	var planned atomic.Bool
	betweenCrashes, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
		if !r.IsList() || r.Resource != "deployments" || planned.Swap(true) {
			return nil
		}
		return proxy.Rewrite(func(list []byte) []byte {
			return bytes.Replace(list, []byte(`"unavailableReplicas":1`), []byte(`"availableReplicas":1`), 1)
		})
	})
	expect(t, deploy(betweenCrashes).Fails(), "Deployment/web", result.Failed, "crash loop")
}
