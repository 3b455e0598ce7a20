package faults_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

// mutateNewDeployments has the server apply a JSON patch to each Deployment that is created in the test's namespace.
func mutateNewDeployments(t *testing.T, h *harness.H, patch string) {
	t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Patch: []byte(patch), PatchType: new(admissionv1.PatchTypeJSONPatch)}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)
	configurations := h.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	_, err := configurations.Create(t.Context(), &registration.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: h.Namespace},
		Webhooks: []registration.MutatingWebhook{{
			Name: "defaults.kdeploy.test", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registration.SideEffectClassNone),
			ClientConfig:      registration.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"kubernetes.io/metadata.name": h.Namespace}},
			Rules: []registration.RuleWithOperations{{
				Operations: []registration.OperationType{registration.Create},
				Rule:       registration.Rule{APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"deployments"}},
			}},
		}},
	}, metav1.CreateOptions{})
	check.NoError(t, err)
	t.Cleanup(func() {
		check.NoError(t, configurations.Delete(context.Background(), h.Namespace, metav1.DeleteOptions{}))
	})
}

func TestWhatAWebhookDidAtCreationSurvivesAChange(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"--no-server-side", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			h := harness.New(t)
			mutateNewDeployments(t, h, `[
				{"op": "add", "path": "/spec/template/spec/subdomain", "value": "injected"},
				{"op": "add", "path": "/spec/template/spec/schedulerName", "value": "overridden"},
				{"op": "add", "path": "/spec/template/spec/containers/0/imagePullPolicy", "value": "Never"},
				{"op": "add", "path": "/spec/template/spec/containers/-", "value": {"name": "sidecar", "image": "busybox"}}]`)
			web := func() *harness.Manifest {
				return harness.Deployment("web").Replicas(0).Labels("branch=a").Merge("spec: {template: {spec: {containers: [{name: main, imagePullPolicy: null}]}}}")
			}
			h.Write("app.yaml", web().Merge("spec: {template: {spec: {serviceAccountName: app}}}"))
			h.Eventually("the webhook is called", func() bool {
				return h.Kubectl("create", "-f", "app.yaml", "--dry-run=server", "-o", "jsonpath={.spec.template.spec.subdomain}").Stdout == "injected"
			})
			h.Run("deploy", "-f", "app.yaml", "-l", "branch=a", mode).Succeeds()

			h.Write("app.yaml", web().Env("A=1"))
			h.Run("deploy", "-f", "app.yaml", "-l", "branch=a", mode, "--revert-edits").Succeeds()
			h.Run("deploy", "-f", "app.yaml", "-l", "branch=a", mode, "--revert-edits", "-o", "json").Succeeds().Did(result.Configured)
			for field, want := range map[string]string{
				"serviceAccountName": "", "subdomain": "injected", "schedulerName": "overridden", "containers[*].name": "main sidecar", "containers[0].imagePullPolicy": "Never",
			} {
				h.Expect("Deployment/web", ".spec.template.spec."+field, want)
			}
		})
	}
}
