package plan

import (
	"fmt"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/util"
	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/input"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/kube/managed"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/stack"
)

var selector = stack.Selector{"branch": "a"}

func testCatalog() *cluster.Catalog {
	group := func(groupVersion string, kinds ...string) *metav1.APIResourceList {
		list := &metav1.APIResourceList{GroupVersion: groupVersion}
		for _, kind := range kinds {
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Kind: kind, Name: strings.ToLower(kind) + "s", Namespaced: kind != "Namespace", Verbs: []string{"list", "delete"},
			})
		}
		return list
	}
	return cluster.NewCatalog(
		group("v1", "ConfigMap", "Secret", "Service", "ServiceAccount", "Pod", "PersistentVolumeClaim", "ResourceQuota", "Namespace"),
		group("apps/v1", "Deployment", "StatefulSet"),
		group("batch/v1", "Job"),
		group("autoscaling/v2", "HorizontalPodAutoscaler"),
		group("rbac.authorization.k8s.io/v1", "Role", "RoleBinding"),
		group("example.test/v1", "Widget"),
	)
}

// object builds "Kind/name" with the stack's labels, and with each YAML fragment merged in.
func object(t *testing.T, ref string, fragments ...string) *unstructured.Unstructured {
	t.Helper()
	kind, name, _ := strings.Cut(ref, "/")
	apiVersion := "v1"
	if served := testCatalog().Named(kind); len(served) > 0 {
		apiVersion = served[0].GroupVersion().String()
	}
	text := fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"name": %q, "labels": {"branch": "a"}}}`, apiVersion, kind, name)
	for _, fragment := range fragments {
		patch, err := yaml.YAMLToJSON([]byte(fragment))
		if err == nil {
			text, err = jsonpatch.MergePatch(text, patch)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	built := &unstructured.Unstructured{}
	if err := built.UnmarshalJSON(text); err != nil {
		t.Fatal(err)
	}
	return built
}

// deployedBy is template as it is live after the stack with this selector has deployed it.
func deployedBy(t *testing.T, mark string, template *unstructured.Unstructured) *unstructured.Unstructured {
	t.Helper()
	live := template.DeepCopy()
	live.SetNamespace("ns")
	last, err := util.GetModifiedConfiguration(live, false, unstructured.UnstructuredJSONScheme)
	if err != nil {
		t.Fatal(err)
	}
	kube.SetAt(live.Object, string(last), "metadata", "annotations", stack.LastAppliedKey)
	kube.SetAt(live.Object, mark, "metadata", "annotations", stack.MarkKey)
	live.SetManagedFields([]metav1.ManagedFieldsEntry{managed.Updated(stack.FieldManager, live.GetAPIVersion(), "metadata", "annotations", stack.MarkKey)})
	return live
}

type objects = []*unstructured.Unstructured

func inputs(templates, existing objects) (input.Bundle, Live) {
	bundle := input.Bundle{Selector: selector, Labels: selector}
	for _, template := range templates {
		bundle.Objects = append(bundle.Objects, &manifest.Object{Unstructured: template, File: "app.yaml", Line: 1})
	}
	live := Live{Namespace: "ns", Catalog: testCatalog()}
	for _, each := range existing {
		each = each.DeepCopy()
		each.SetUID(types.UID(kube.NameOf(each).String()))
		kind, _ := live.Catalog.Lookup(each.GroupVersionKind())
		live.Objects = append(live.Objects, cluster.Object{Kind: kind, Object: each})
	}
	return bundle, live
}
