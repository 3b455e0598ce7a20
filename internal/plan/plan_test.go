package plan

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/input"
)

func TestBuild(t *testing.T) {
	ours := func(ref string, fragments ...string) *unstructured.Unstructured {
		return deployedBy(t, "branch=a", object(t, ref, fragments...))
	}
	const (
		shared       = "metadata: {annotations: {kdeploy/lifecycle: shared}}"
		usesSettings = "spec: {template: {spec: {volumes: [{name: v, configMap: {name: settings}}]}}}"
		complete     = `status: {conditions: [{type: Complete, status: "True"}]}`
		failed       = `status: {conditions: [{type: Failed, status: "True"}]}`
	)
	withStatus := func(live *unstructured.Unstructured, status string) *unstructured.Unstructured {
		live.Object["status"] = object(t, "Job/x", status).Object["status"]
		return live
	}
	for name, c := range map[string]struct {
		templates, live objects
		opts            Options
		want            []string // "Kind/name action: reason"
		refusal         string
	}{
		"creates, updates, leaves and prunes": {
			templates: objects{object(t, "ConfigMap/new"), object(t, "ConfigMap/edited", "data: {a: new}"), object(t, "ConfigMap/same", "data: {a: b}")},
			live:      objects{ours("ConfigMap/edited", "data: {a: old}"), ours("ConfigMap/same", "data: {a: b}"), ours("Secret/dropped")},
			opts:      Options{Prune: true},
			want:      []string{"ConfigMap/new created", "ConfigMap/edited configured", "ConfigMap/same unchanged", "Secret/dropped pruned"},
		},
		"prunes only when asked": {live: objects{ours("Secret/dropped")}},
		"keeps what is not the stack's to delete": {
			live: objects{ours("ConfigMap/common", shared), object(t, "ConfigMap/made"), deployedBy(t, "app=x,branch=a", object(t, "ConfigMap/theirs")), ours("Secret/ejson-keys")},
			opts: Options{Prune: true},
			want: []string{
				"ConfigMap/common kept: it is shared", "ConfigMap/made kept: neither kdeploy nor kubectl apply applied it",
				"ConfigMap/theirs kept: it belongs to stack app=x,branch=a", "Secret/ejson-keys kept: it holds the ejson keys",
			},
		},
		"prunes another stack's object with --adopt-all": {
			live: objects{deployedBy(t, "app=x,branch=a", object(t, "ConfigMap/theirs"))},
			opts: Options{Prune: true, AdoptAll: true},
			want: []string{"ConfigMap/theirs pruned"},
		},
		"keeps what a workload needs": {
			templates: objects{object(t, "Deployment/web", usesSettings)},
			live:      objects{ours("ConfigMap/settings")},
			opts:      Options{Prune: true},
			want:      []string{"Deployment/web created", "ConfigMap/settings kept: Deployment/web needs it"},
		},
		"runs a task again, and a failed Job, but not one that completed": {
			templates: objects{object(t, "Pod/migrate"), object(t, "Job/failed"), object(t, "Job/done")},
			live:      objects{ours("Pod/migrate"), withStatus(ours("Job/failed"), failed), withStatus(ours("Job/done"), complete)},
			want:      []string{"Pod/migrate replaced: a task runs in every deploy", "Job/failed replaced: its last run failed", "Job/done unchanged"},
		},
		"refuses another stack's object": {
			templates: objects{object(t, "ConfigMap/taken")},
			live:      objects{deployedBy(t, "app=x,branch=a", object(t, "ConfigMap/taken"))},
			refusal:   "app.yaml:1: ConfigMap/taken: it belongs to stack app=x,branch=a",
		},
		"takes it with --adopt": {
			templates: objects{object(t, "ConfigMap/taken")},
			live:      objects{deployedBy(t, "app=x,branch=a", object(t, "ConfigMap/taken"))},
			opts:      Options{Adopt: true},
			want:      []string{"ConfigMap/taken configured"},
		},
		"refuses a kind that is not served": {templates: objects{object(t, "Gadget/g")}, refusal: "the cluster does not serve Gadget"},
		"refuses a kind of the other scope": {templates: objects{object(t, "Namespace/n")}, refusal: "is a cluster-scoped kind"},
	} {
		t.Run(name, func(t *testing.T) {
			bundle, live := inputs(c.templates, c.live)
			p := Build(bundle, live, c.opts)
			if refusal := errors.Join(p.Refusals...); c.refusal != "" || refusal != nil {
				if c.refusal == "" || !strings.Contains(fmt.Sprint(refusal), c.refusal) {
					t.Fatalf("the refusal is %v, want %q", refusal, c.refusal)
				}
				return
			}
			var got []string
			for _, each := range p.Resources() {
				got = append(got, strings.TrimSuffix(fmt.Sprintf("%s %s: %s", each.Ref, each.Action, each.Message), ": "))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestBuildLeavesItsArgumentsAlone(t *testing.T) {
	arguments := func() (input.Bundle, Live) {
		return inputs(objects{object(t, "Deployment/web", "spec: {replicas: 2}"), object(t, "Secret/new")},
			objects{deployedBy(t, "branch=a", object(t, "Deployment/web", "spec: {replicas: 1}")), deployedBy(t, "branch=a", object(t, "ConfigMap/old"))})
	}
	bundle, live := arguments()
	if p := Build(bundle, live, Options{Prune: true}); !p.Writes() {
		t.Fatal("nothing was planned")
	}
	if wantBundle, wantLive := arguments(); !reflect.DeepEqual(bundle, wantBundle) || !reflect.DeepEqual(live, wantLive) {
		t.Error("the bundle or the live state was changed")
	}
}

func TestWaves(t *testing.T) {
	predeployed := func(value string) string { return "metadata: {annotations: {kdeploy/predeployed: '" + value + "'}}" }
	want := map[Wave]objects{
		Prerequisites:   {object(t, "ResourceQuota/quota")},
		Configuration:   {object(t, "ConfigMap/c"), object(t, "Secret/s"), object(t, "PersistentVolumeClaim/data"), object(t, "ServiceAccount/app"), object(t, "Role/r"), object(t, "Service/new")},
		Bindings:        {object(t, "RoleBinding/b"), object(t, "Secret/token", "type: kubernetes.io/service-account-token")},
		CustomResources: {object(t, "Widget/w")},
		Predeployed: {
			object(t, "StatefulSet/db", predeployed("true"), "spec: {template: {metadata: {labels: {app: db}}}}"),
			object(t, "Service/db", "spec: {selector: {app: db}}"),
		},
		Tasks: {object(t, "Pod/seed"), object(t, "Job/migrate", predeployed("true"))},
		Main: {
			object(t, "Deployment/web"), object(t, "Service/web", "spec: {selector: {app: web}}"), object(t, "Job/report"),
			object(t, "ConfigMap/late", predeployed("false")), object(t, "Widget/late", predeployed("false")),
			object(t, "Service/late", predeployed("false"), "spec: {selector: {app: db}}"),
		},
		AfterMain: {object(t, "Widget/scaler", "spec: {scaleTargetRef: {name: web}}")},
	}
	bundle, live := inputs(slices.Concat(slices.Collect(maps.Values(want))...), objects{object(t, "Service/db"), object(t, "Service/web")})
	p := Build(bundle, live, Options{})
	if len(p.Steps) != len(bundle.Objects) {
		t.Fatalf("%d steps for %d objects: %v", len(p.Steps), len(bundle.Objects), p.Refusals)
	}
	for _, s := range p.Steps {
		if !slices.Contains(want[s.Wave], s.Source.Unstructured) {
			t.Errorf("%s is in wave %d", s.Ref(), s.Wave)
		}
	}
	if order := []Wave{Prerequisites, Configuration, Bindings, CustomResources, Predeployed, Tasks, Main, AfterMain}; !slices.IsSorted(order) {
		t.Errorf("the waves are numbered %v", order)
	}
}
