package deploy_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

const adoptedByOtherStack = `{"metadata":{"labels":{"branch":"b"},"annotations":{"kdeploy/stack":"branch=b"}},"data":{"owner":"b"}}`

// recreate replaces a ConfigMap, if there is one, by another stack's.
func recreate(h *harness.H, name string) func(context.Context) error {
	return func(ctx context.Context) error {
		client := h.Client.CoreV1().ConfigMaps(h.Namespace)
		if err := client.Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if _, err := client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}); err != nil {
			return err
		}
		return patchConfigMap(h, name, adoptedByOtherStack)(ctx)
	}
}

func adopt(h *harness.H, name string) func(context.Context) error {
	return patchConfigMap(h, name, adoptedByOtherStack)
}

func TestStackThatWritesFirstKeepsTheObject(t *testing.T) {
	t.Parallel()
	const override = "kdeploy/deploy-method-override="
	for name, c := range map[string]struct {
		exists                   bool
		method, annotation, mode string
		otherWriter              func(*harness.H, string) func(context.Context) error
	}{
		"create":               {false, "POST", "a=b", "--no-server-side", recreate},
		"server-side create":   {false, "POST", "a=b", "--server-side", recreate},
		"apply after create":   {false, "PATCH", "a=b", "--server-side", adopt},
		"patch adopted":        {true, "PATCH", "a=b", "--no-server-side", adopt},
		"patch replaced":       {true, "PATCH", "a=b", "--no-server-side", recreate},
		"server-side adopted":  {true, "PATCH", "a=b", "--server-side", adopt},
		"server-side replaced": {true, "PATCH", "a=b", "--server-side", recreate},
		"replace":              {true, "PUT", override + "replace", "--no-server-side", recreate},
		"force, before delete": {true, "DELETE", replaceForce, "--no-server-side", adopt},
		"force, before create": {true, "POST", replaceForce, "--no-server-side", recreate},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			if c.exists {
				deploy(h, objects{harness.ConfigMap("settings", "owner=old")}, c.mode).Succeeds()
			}
			raced := withConcurrentWrite(t, h, c.method, "settings", c.otherWriter(h, "settings"))
			out := deploy(raced, objects{harness.ConfigMap("settings", "owner=a").Annotations(c.annotation)}, c.mode)
			failed(t, out, "ConfigMap/settings: it belongs to stack branch=b")
			h.Expect("ConfigMap/settings", ".data.owner", "b")
			h.Expect("ConfigMap/settings", stackAnnotationPath, theirs)
		})
	}
}

func TestListsFromBeforeAnotherDeployHeldTheLockAreNotUsed(t *testing.T) {
	h := harness.New(t)
	original := objects{harness.ConfigMap("settings", "level=1")}
	deploy(h, original).Succeeds()
	release := make(chan struct{})
	slow, p := h.WithProxy(func(r proxy.Request) proxy.Action {
		if r.IsWrite() && r.Resource == "leases" {
			return proxy.Block(release)
		}
		return nil
	})
	h.Write("late.yaml", original.labelled(ours)...)
	late := slow.Start("deploy", "-f", "late.yaml", "-l", ours, "-o", "json")
	h.Eventually("the list made while the lock is being taken", func() bool {
		return len(p.Requests(func(r proxy.Request) bool { return r.Resource == "configmaps" && r.Status != 0 })) > 0
	})
	deploy(h, objects{harness.ConfigMap("settings", "level=2"), harness.ConfigMap("extra", "a=b")}).Succeeds()
	close(release)

	late.Wait().Succeeds().Did(result.Configured, "ConfigMap/settings").Did(result.Pruned, "ConfigMap/extra")
	h.Expect("ConfigMap/settings", ".data.level", "1")
	h.Absent("ConfigMap/extra")
}

func TestKubectlAppliedObjectThatIsRelabelledIsNoLongerOurs(t *testing.T) {
	h := harness.New(t)
	kubectlApply(h, objects{harness.ConfigMap("settings", "owner=old").Labels(ours)})
	raced := withConcurrentWrite(t, h, "PATCH", "settings", patchConfigMap(h, "settings", `{"metadata":{"labels":{"branch":"b"}}}`))
	failed(t, deploy(raced, objects{harness.ConfigMap("settings", "owner=a")}), "does not match its live labels branch=b")
	h.Expect("ConfigMap/settings", ".data.owner", "old")
}

func TestHarmlessRacesAreTolerated(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"--no-server-side", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			h := harness.New(t)
			settings := func(value string) objects { return objects{harness.ConfigMap("settings", "key="+value)} }
			deploy(h, settings("1"), mode).Succeeds()

			edited := withConcurrentWrite(t, h, "PATCH", "settings", patchConfigMap(h, "settings", `{"data":{"foreign":"x"}}`))
			deploy(edited, settings("2"), mode).Succeeds().Did(result.Configured, "ConfigMap/settings")
			h.Expect("ConfigMap/settings", ".data", `{"foreign":"x","key":"2"}`)

			deleted := withConcurrentWrite(t, h, "PATCH", "settings", func(ctx context.Context) error {
				return h.Client.CoreV1().ConfigMaps(h.Namespace).Delete(ctx, "settings", metav1.DeleteOptions{})
			})
			deploy(deleted, settings("3"), mode).Succeeds().Did(result.Created, "ConfigMap/settings")
			h.Expect("ConfigMap/settings", ".data", `{"key":"3"}`)
		})
	}
}

func TestEditBetweenCreateAndServerSideApplyStillCountsAsCreated(t *testing.T) {
	h := harness.New(t)
	raced := withConcurrentWrite(t, h, "PATCH", "web", func(ctx context.Context) error {
		_, err := h.Client.CoreV1().Services(h.Namespace).Patch(ctx, "web", types.MergePatchType, []byte(`{"metadata":{"labels":{"foreign":"x"}}}`), metav1.PatchOptions{})
		return err
	})
	deploy(raced, objects{serviceWithoutPods("web")}, "--server-side").Succeeds().Did(result.Created, "Service/web")
	expectServerSide(t, h, "Service/web")
	h.Expect("Service/web", ".metadata.labels.foreign", "x")
}

func TestCreationWhoseAnswerIsLostIsReportedAsOne(t *testing.T) {
	h := harness.New(t)
	var lost atomic.Bool
	faulty, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
		if r.IsStackWrite() && !lost.Swap(true) {
			return proxy.ResetAfter()
		}
		return nil
	})
	deploy(faulty, objects{serviceWithoutPods("web")}, "--server-side").Succeeds().Did(result.Created, "Service/web")
	expectServerSide(t, h, "Service/web")
}

func TestPruneDecidesAgainWhenTheObjectChanges(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ patch, reason string }{
		"adopted":    {`{"metadata":{"annotations":{"kdeploy/stack":"app=web"}}}`, "it belongs to stack app=web"},
		"relabelled": {`{"metadata":{"labels":{"branch":"b"}}}`, "its labels no longer match"},
		"shared":     {`{"metadata":{"annotations":{"kdeploy/lifecycle":"shared"}}}`, "it is shared"},
		"replaced":   {"", "someone has replaced it"},
		"edited":     {`{"data":{"key":"edited"}}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			kubectlApply(h, objects{harness.ConfigMap("old").Labels(ours)})
			otherWriter := patchConfigMap(h, "old", c.patch)
			if c.patch == "" {
				otherWriter = recreate(h, "old")
			} else if name == "adopted" {
				deploy(h, objects{harness.ConfigMap("old")}).Succeeds()
			}
			out := deploy(withConcurrentWrite(t, h, "DELETE", "old", otherWriter), objects{placeholder()}).Succeeds()
			if c.reason != "" {
				kept(t, h, out, "ConfigMap/old", c.reason)
				return
			}
			out.Did(result.Pruned, "ConfigMap/old")
			h.Absent("ConfigMap/old")
		})
	}
}

func TestPVCThatAppearsDuringTheRolloutSavesItsOwner(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.ConfigMap("database")}).Succeeds()
	h.Create(harness.PVC("tables", ""))
	patch := fmt.Sprintf(`{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"database","uid":%q}]}}`, h.Get("ConfigMap/database").GetUID())
	raced := withConcurrentWrite(t, h, "POST", "placeholder", func(ctx context.Context) error {
		_, err := h.Client.CoreV1().PersistentVolumeClaims(h.Namespace).Patch(ctx, "tables", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		return err
	})
	kept(t, h, deploy(raced, objects{placeholder()}).Succeeds(), "ConfigMap/database", "would delete the PVC tables")
}
