package stacks_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

type labels = map[string]string

var templatePaths = map[string][]string{
	"Deployment": {"spec", "template", "metadata", "labels"},
	"CronJob":    {"spec", "jobTemplate", "spec", "template", "metadata", "labels"},
}

// expectLabels expects what an object and its pod template have besides the labels that they were deployed with.
func expectLabels(t *testing.T, h *harness.H, ref string, own, template labels) {
	t.Helper()
	object := h.Get(ref)
	got := object.GetLabels()
	check.Equal(t, ref+"'s branch", got["branch"], "a")
	delete(got, "branch")
	check.Equal(t, ref+"'s labels", got, own)
	if path := templatePaths[object.GetKind()]; path != nil {
		got, _, _ = unstructured.NestedStringMap(object.Object, path...)
		delete(got, "app")
		check.Equal(t, ref+"'s template labels", got, template)
	}
}

var labelled = []string{"ConfigMap/settings", "Deployment/web", "CronJob/nightly"}

func deployForLabels(h *harness.H, flags ...string) []string {
	args := with(stackOf(h, "branch=a", harness.ConfigMap("settings", "key=value"), harness.Deployment("web").Replicas(0), harness.CronJob("nightly")), flags...)
	h.Run("deploy", args...).Succeeds()
	return args
}

func TestLabelIsDeclarativeOnEachSide(t *testing.T) {
	h := harness.New(t)
	deployForLabels(h)
	deployOne(h, "branch=b", "other")
	others := h.Snapshot("branch=b")
	for _, step := range []struct {
		flags         []string
		own, template labels
		rolls         bool
	}{
		{[]string{"--labels", "team=x,cost=1"}, labels{"team": "x", "cost": "1"}, nil, false},
		{[]string{"--template-labels", "tier=web"}, labels{"team": "x", "cost": "1"}, labels{"tier": "web"}, true},
		{[]string{"--labels", "team=y"}, labels{"team": "y"}, labels{"tier": "web"}, false},
		{[]string{"--labels", "cost=2", "--template-labels", "zone=eu"}, labels{"cost": "2"}, labels{"zone": "eu"}, true},
		{[]string{"--template-labels", ""}, labels{"cost": "2"}, nil, true},
		{[]string{"--labels", ""}, nil, nil, false},
	} {
		output := h.Run("label", with(step.flags, "-l", "branch=a")...).Succeeds()
		check.Equal(t, fmt.Sprint("whether ", step.flags, " is said to roll pods"), strings.Contains(output.Stdout, "this rolls its pods"), step.rolls)
		for _, ref := range labelled {
			expectLabels(t, h, ref, step.own, step.template)
		}
	}
	h.Expect("ConfigMap/settings", ".data.key", "value")
	others.Unchanged()
}

func TestDeployKeepsLabelsAndSeesNoChange(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--no-server-side", "--server-side"} {
		t.Run(flag, func(t *testing.T) {
			h := harness.New(t)
			args := deployForLabels(h, flag)
			h.Kdeploy("label", "-n", h.Namespace, "deployment/web", "cj/nightly", "--labels", "team=x", "--template-labels", "tier=web").
				Succeeds().Matches(`Deployment/web .*this rolls its pods`).Matches(`CronJob/nightly .*only new pods`)
			h.Run("label", "configmaps/settings", "--labels", "team=x").Succeeds()
			before := h.Snapshot("branch")

			h.Run("deploy", inJSON(args...)...).Succeeds().Did(result.Unchanged, labelled...)
			h.Run("label", inJSON("-l", "branch=a", "--labels", "team=x")...).Succeeds().Did(result.Unchanged, labelled...)
			h.Run("label", "-l", "branch=a").Succeeds().Matches(`Deployment/web +labels team=x; template labels tier=web$`).Matches(`ConfigMap/settings +labels team=x$`)
			before.Unchanged()

			h.Run("deploy", inJSON(with(args, "--labels", "release=2")...)...).Succeeds().Did(result.Configured, labelled...)
			for _, ref := range labelled {
				expectLabels(t, h, ref, labels{"team": "x", "release": "2"}, labels{"tier": "web", "release": "2"})
			}
		})
	}
}

func TestManagerOwnsTheUnionOfItsEntries(t *testing.T) {
	h := harness.New(t)
	deployForLabels(h)
	h.Run("label", "-l", "branch=a", "--labels", "applied=1", "--template-labels", "applied=1").Succeeds()
	for _, ref := range labelled {
		patch := map[string]any{"metadata": map[string]any{"labels": labels{"updated": "1"}, "annotations": labels{"note": "stays"}}}
		if path := templatePaths[h.Get(ref).GetKind()]; path != nil {
			check.NoError(t, unstructured.SetNestedStringMap(patch, labels{"updated": "1"}, path...))
		}
		text, err := json.Marshal(patch)
		check.NoError(t, err)
		h.Kubectl("patch", ref, "--field-manager", "kdeploy-label", "--type", "merge", "-p", string(text)).Succeeds()
	}
	both := labels{"applied": "1", "updated": "1"}
	shown := h.Run("label", inJSON("deployment/web")...).Succeeds().Resource("Deployment/web")
	check.Equal(t, "managed labels", []labels{shown.Labels, shown.TemplateLabels}, []labels{both, both})

	h.Run("label", "-l", "branch=a", "--labels", "team=x").Succeeds().Lacks("rolls")
	for _, ref := range labelled {
		expectLabels(t, h, ref, labels{"team": "x"}, both)
	}
	h.Run("label", "-l", "branch=a", "--template-labels", "").Succeeds()
	for _, ref := range labelled {
		expectLabels(t, h, ref, labels{"team": "x"}, nil)
		h.Expect(ref, ".metadata.annotations.note", "stays")
	}
}

func TestLabelKeepsItsManagersOtherFields(t *testing.T) {
	h := harness.New(t)
	h.Write("web.yaml", harness.Deployment("web").Replicas(0).Env("MODE=on").Labels("branch=a", "old=1"))
	h.Kubectl("apply", "--server-side", "--field-manager", "platform", "-f", "web.yaml").Succeeds()
	spec := h.Get("Deployment/web").Object["spec"]

	h.Run("label", "deployment/web", "--field-manager", "platform", "--labels", "branch=a,team=x").Succeeds()
	expectLabels(t, h, "Deployment/web", labels{"team": "x"}, nil)
	check.Equal(t, "spec", h.Get("Deployment/web").Object["spec"], spec)
}
