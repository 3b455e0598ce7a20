// Package faults_test holds the faults that would disturb other tests, or that need the API server on this machine.
package faults_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
	"github.com/kdeploy/kdeploy/test/support/testcluster"
)

const ours = "branch=a"

func TestMain(m *testing.M) { harness.Main(m) }

// A cluster is slow to start, so these take turns on one.
func TestControlPlaneFaults(t *testing.T) {
	h, cluster := harness.NewPrivate(t)
	own := func(t *testing.T) *harness.H {
		inner := h.For(t).InNewNamespace()
		inner.Dir = t.TempDir()
		return inner
	}
	t.Run("WebhookRefusesDryRuns", func(t *testing.T) { webhookRefusesDryRuns(t, own(t)) })
	t.Run("DeadAggregatedAPI", func(t *testing.T) { deadAggregatedAPI(own(t)) })
	t.Run("RestartInMidWatch", func(t *testing.T) { restartInMidWatch(t, own(t), cluster) })
}

func deploy(h *harness.H, more ...string) *harness.Output {
	return h.Run("deploy", append([]string{"-f", "app", "-l", ours}, more...)...)
}

// refuseDryRuns is a webhook that denies every dry run, and any object named "unwanted".
func refuseDryRuns(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID}
	switch {
	case *review.Request.DryRun:
		review.Response.Result = &metav1.Status{Code: http.StatusBadRequest, Message: "this webhook does not support dry run"}
	case review.Request.Name == "unwanted":
		review.Response.Result = &metav1.Status{Message: "that one is not wanted"}
	default:
		review.Response.Allowed = true
	}
	_ = json.NewEncoder(w).Encode(review)
}

func webhookRefusesDryRuns(t *testing.T, h *harness.H) {
	webhook := httptest.NewTLSServer(http.HandlerFunc(refuseDryRuns))
	t.Cleanup(webhook.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	h.Create(harness.ConfigMap("taken", "v=theirs").Labels("branch=b"),
		harness.Object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", h.Namespace).Merge(fmt.Sprintf(`
webhooks:
- name: real-only.kdeploy.test
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  clientConfig: {url: %q, caBundle: %s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]`,
			webhook.URL, harness.Base64(string(authority)), h.Namespace)))
	h.Eventually("the webhook", func() bool {
		_, err := h.Client.CoreV1().ConfigMaps(h.Namespace).Create(t.Context(),
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil
	})

	h.Write("app/old.yaml", harness.Secret("old").Labels(ours))
	for _, value := range []string{"created", "updated"} {
		h.Write("app/settings.yaml", harness.ConfigMap("settings", "v="+value).Labels(ours))
		deploy(h).Succeeds("warning", "could not be tried in advance")
		h.Expect("ConfigMap/settings", ".data.v", value)
	}

	// The other checks still come before any write.
	before := h.Snapshot("")
	h.Remove("app/old.yaml")
	h.Write("app/settings.yaml", harness.ConfigMap("settings", "v=again").Labels(ours))
	h.Write("app/more.yaml", harness.ConfigMap("taken").Labels(ours), harness.Deployment("invalid").Labels(ours).Replicas(-1))
	deploy(h).Fails("ConfigMap/taken", "Deployment/invalid")
	before.Unchanged()

	h.Write("app/more.yaml", harness.ConfigMap("unwanted").Labels(ours))
	deploy(h).Fails("app/more.yaml", "ConfigMap/unwanted", "that one is not wanted")
	h.Present("Secret/old")
}

func deadAggregatedAPI(h *harness.H) {
	widgets := h.InstallCRD("Widget")
	h.Write("widget.yaml", widgets.Instance("one").Labels("branch=b"), harness.ConfigMap("beside").Labels("branch=b"))
	h.Run("deploy", "-f", "widget.yaml", "-l", "branch=b").Succeeds()
	h.Write("app/all.yaml", harness.ConfigMap("kept").Labels(ours), harness.ConfigMap("old").Labels(ours))
	deploy(h).Succeeds()

	// The group is handed to an extension server that does not exist.
	apiService := "APIService/v1." + widgets.Group
	h.Eventually(apiService, func() bool { return h.Exists(apiService) })
	h.Patch(apiService, `
metadata: {labels: {kube-aggregator.kubernetes.io/automanaged: null}}
spec: {insecureSkipTLSVerify: true, service: {namespace: `+h.Namespace+`, name: absent}}`)
	awaitDiscovery(h, false)

	h.Write("app/all.yaml", harness.ConfigMap("kept").Labels(ours))
	deploy(h, "-o", "json").Succeeds("warning", widgets.Group).Did(result.Pruned, "ConfigMap/old")
	h.Run("status", "-l", ours).Succeeds()
	h.Run("destroy", "-l", ours, "--yes").Succeeds()
	h.Absent("ConfigMap/old", "ConfigMap/kept")

	h.Run("deploy", "-f", "widget.yaml", "-l", "branch=b").Fails("widget.yaml", widgets.Group, "kubectl get apiservices")
	h.Write("rest.yaml", harness.ConfigMap("beside").Labels("branch=b"))
	h.Run("deploy", "-f", "rest.yaml", "-l", "branch=b").Fails(widgets.Group, "unavailable")
	h.Run("destroy", "-l", "branch=b", "--yes").Fails(widgets.Group, "unavailable")
	h.Present("ConfigMap/beside")

	h.Delete(apiService) // the server then registers the CRD's own APIService again
	awaitDiscovery(h, true)
	h.Run("deploy", "-f", "rest.yaml", "-l", "branch=b", "-o", "json").Succeeds().Did(result.Pruned, "Widget/one")
	h.Absent(widgets.Ref("one"))
}

func awaitDiscovery(h *harness.H, complete bool) {
	h.Eventually(fmt.Sprint("discovery to be complete: ", complete), func() bool {
		_, _, err := h.Client.Discovery().ServerGroupsAndResources()
		return complete && err == nil || !complete && discovery.IsGroupDiscoveryFailedError(err)
	})
}

func restartInMidWatch(t *testing.T, h *harness.H, cluster *testcluster.Cluster) {
	h.Write("app/all.yaml", harness.ConfigMap("old").Labels(ours))
	deploy(h).Succeeds()
	h.Write("app/all.yaml", harness.Deployment("web").Labels(ours).Does("unready; hold; ready"))
	watched := func(command string, args ...string) *harness.Process {
		relayed, p := h.WithProxy(nil)
		process := relayed.Start(command, args...)
		h.Eventually("the watch of "+command, func() bool {
			return !process.Running() || len(p.Requests(func(r proxy.Request) bool { return r.IsWatch() && r.Resource == "deployments" && r.Status != 0 })) > 0
		})
		return process
	}
	deploying := watched("deploy", "-f", "app", "-l", ours)
	// Of another stack, since status would wait for the deploy's lock before it watched.
	h.Write("other.yaml", harness.Deployment("other").Labels("branch=other").Does("unready; hold; ready"))
	h.Run("deploy", "-f", "other.yaml", "-l", "branch=other", "--no-verify-result").Succeeds()
	waiting := watched("status", "-l", "branch=other", "--wait")
	h.Eventually("the pods", func() bool { return len(h.Names("Pod", "app")) == 2 })
	pods := h.Names("Pod", "app")

	if err := cluster.RestartAPIServer(t.Context()); err != nil {
		t.Fatal(err)
	}
	h.Present("ConfigMap/old")
	for _, pod := range pods {
		h.Release(pod)
	}

	waiting.Wait().Succeeds()
	h.Expect("Deployment/other", ".status.availableReplicas", "1")
	// Whether the lock survives depends on how long this machine takes over the restart.
	if out := deploying.Wait(); out.Code != 0 {
		t.Log("the restart outlasted the lock")
		out.Fails("lost the lock", "run the command again")
		h.Present("ConfigMap/old")
		deploy(h).Succeeds()
	}
	h.Absent("ConfigMap/old")
}
