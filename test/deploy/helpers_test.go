// Package deploy_test shows what a deploy writes, deletes and refuses, on a real API server.
package deploy_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	ours   = "branch=a"
	theirs = "branch=b"

	shared       = "kdeploy/lifecycle=shared"
	predeployed  = "kdeploy/predeployed=true"
	createOnly   = "kdeploy/deploy-method-override=create"
	replaceForce = "kdeploy/deploy-method-override=replace-force"

	stackAnnotationPath = ".metadata.annotations.kdeploy/stack"
	lastAppliedPath     = `.metadata.annotations.kubectl\.kubernetes\.io/last-applied-configuration`
	containerPath       = ".spec.template.spec.containers[0]"
)

type objects []*harness.Manifest

func (o objects) labelled(selector string) objects {
	return harness.Labelled(selector, o...)
}

// deploy deploys the objects as our stack.
func deploy(h *harness.H, manifests objects, flags ...string) *harness.Output {
	return deployAs(h, ours, manifests, flags...)
}

// deployAs labels the objects, writes them to app.yaml and deploys that, with a JSON result.
func deployAs(h *harness.H, selector string, manifests objects, flags ...string) *harness.Output {
	h.Write("app.yaml", manifests.labelled(selector)...)
	return h.Run("deploy", append([]string{"-f", "app.yaml", "-l", selector, "-o", "json"}, flags...)...)
}

func kubectlApply(h *harness.H, manifests objects, flags ...string) *harness.Output {
	h.Write("kubectl.yaml", manifests...)
	return h.Kubectl(append([]string{"apply", "-f", "kubectl.yaml"}, flags...)...).Succeeds()
}

// placeholder keeps a stack from being empty.
func placeholder() *harness.Manifest { return harness.ConfigMap("placeholder") }

// scaledToZero is a Deployment with no pods, which is ready at once.
func scaledToZero(name string) *harness.Manifest { return harness.Deployment(name).Replicas(0) }

// serviceWithoutPods is a Service that need not select a pod.
func serviceWithoutPods(name string) *harness.Manifest {
	return harness.Service(name).Annotations("kdeploy/skip-endpoint-validation=true")
}

func configMaps(prefix string, count int) (all objects) {
	for i := range count {
		all = append(all, harness.ConfigMap(fmt.Sprint(prefix, i), "key=value"))
	}
	return all
}

// refused expects a failure before any write, with each of the texts among its errors.
func refused(t *testing.T, out *harness.Output, texts ...string) {
	t.Helper()
	if !out.Fails().Result().Refused {
		t.Fatalf("the deploy should have been refused\n%s", out)
	}
	failed(t, out, texts...)
}

// failed expects exit code 1, with each of the texts among the errors.
func failed(t *testing.T, out *harness.Output, texts ...string) {
	t.Helper()
	if len(texts) == 0 {
		t.Fatal("name the error that is expected")
	}
	problems := out.Fails().Result().Errors.Error()
	for _, text := range texts {
		if text == "" || !strings.Contains(problems, text) {
			t.Fatalf("no error says %q\n%s", text, out)
		}
	}
}

// kept expects the object to exist, and the result to give the reason.
func kept(t *testing.T, h *harness.H, out *harness.Output, ref, reason string) {
	t.Helper()
	h.Present(ref)
	if got := out.Resource(ref); got.Action != result.Kept || reason == "" || !strings.Contains(got.Message, reason) {
		t.Errorf("%s is %s (%s), want kept (%s)", ref, got.Action, got.Message, reason)
	}
}

// lineOf is "app.yaml:N:" for the first line of that file that holds text.
func lineOf(t *testing.T, document, text string) string {
	t.Helper()
	before, _, found := strings.Cut(document, text)
	if !found {
		t.Fatalf("no %q in\n%s", text, document)
	}
	return fmt.Sprintf("app.yaml:%d:", strings.Count(before, "\n")+1)
}

func ownedBy(h *harness.H, ref string, controller bool) string {
	owner := h.Get(ref)
	return fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: '%s', controller: %t}]}",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID(), controller)
}

// writes lists the writes to the stack's objects in order, as "POST configmaps/name".
func writes(p *proxy.Proxy) (all []string) {
	for _, r := range p.Requests(proxy.Request.IsStackWrite) {
		all = append(all, fmt.Sprintf("%s %s/%s", r.Method, r.Resource, r.ObjectName()))
	}
	return all
}

func expectWrites(t *testing.T, p *proxy.Proxy, want ...string) {
	t.Helper()
	if got := writes(p); !slices.Equal(got, want) {
		t.Errorf("the writes are %q, want %q", got, want)
	}
}

// withConcurrentWrite lets another client act just before kdeploy's first real write with this method to this name.
func withConcurrentWrite(t *testing.T, h *harness.H, method, name string, act func(context.Context) error) *harness.H {
	t.Helper()
	var once sync.Once
	raced, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
		if r.IsStackWrite() && r.Method == method && r.ObjectName() == name {
			once.Do(func() {
				if err := act(t.Context()); err != nil {
					t.Errorf("the concurrent write failed: %v", err)
				}
			})
		}
		return nil
	})
	t.Cleanup(func() { once.Do(func() { t.Errorf("there was no %s of %s to race with", method, name) }) })
	return raced
}

func patchConfigMap(h *harness.H, name, patch string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := h.Client.CoreV1().ConfigMaps(h.Namespace).Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		return err
	}
}
