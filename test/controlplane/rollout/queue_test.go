package rollout_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

// suspendNewJobs installs a webhook that does what Kueue's does.
func suspendNewJobs(t *testing.T, h *harness.H) {
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true,
			PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte(`[{"op": "add", "path": "/spec/suspend", "value": true}]`),
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(webhook.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	h.Create(harness.Object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", h.Namespace).Merge(fmt.Sprintf(`
webhooks:
- name: queue.kdeploy.test
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %q, caBundle: %s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
  rules: [{apiGroups: [batch], apiVersions: [v1], operations: [CREATE], resources: [jobs]}]`, webhook.URL, harness.Base64(string(authority)), h.Namespace)))
	h.Eventually("the webhook", func() bool {
		return h.Kubectl("create", "job", "probe", "--image=busybox", "--dry-run=server", "-o=jsonpath={.spec.suspend}").Stdout == "true"
	})
}

func TestTaskThatAQueueSuspendsIsAwaited(t *testing.T) {
	h := harness.New(t)
	suspendNewJobs(t, h)
	running := startDeploy(h, harness.Job("migrate").Does("log migrated; exit 0").Annotations("kdeploy/predeployed=true"), harness.ConfigMap("last").
		Annotations("kdeploy/predeployed=false")).WaitFor("waiting for it to be resumed")
	h.Absent("ConfigMap/last")
	h.Patch("Job/migrate", "spec: {suspend: false, template: {spec: {tolerations: [{key: spot, operator: Exists}]}}}")
	running.Wait().Succeeds("| migrated")
	h.Expect("Job/migrate", ".status.succeeded", "1")
	h.Present("ConfigMap/last")
}
