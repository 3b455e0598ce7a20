package faults_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/kubectl/pkg/scheme"
	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

// history is one object's two templates, and what a person makes of it in between, each as JSON.
type history struct {
	kind             schema.GroupVersionKind
	name             string
	a, edited, b     string
	edit             string
	touchesImmutable bool
}

func (o *history) ref() string { return o.kind.Kind + "/" + o.name }

func (o *history) String() string {
	return fmt.Sprintf("%s\nA:    %s\nedit: %s\nB:    %s", o.ref(), o.a, o.edit, o.b)
}

func TestDeployingBOverAGivesWhatBAloneGives(t *testing.T) {
	t.Parallel()
	chosen, rounds := seed(t), 1
	if isSoakRun() {
		rounds = 20
	}
	for i := range 4 * rounds {
		mode, byHand := []string{"--no-server-side", "--server-side"}[i%2], i%4 >= 2
		t.Run(fmt.Sprintf("%d %s edited=%t", i/4, mode, byHand), func(t *testing.T) {
			converge(t, rand.New(rand.NewPCG(chosen, uint64(i))), mode, byHand)
		})
	}
}

func converge(t *testing.T, random *rand.Rand, mode string, byHand bool) {
	t.Helper()
	h := harness.New(t)
	class := h.StorageClass(storagev1.VolumeBindingWaitForFirstConsumer, 0)
	var objects []*history
	for _, kind := range templateKinds {
		for i := range 3 {
			objects = append(objects, newHistory(t, random, kind, fmt.Sprintf("%s-%d", strings.ToLower(kind.kind), i), class))
		}
	}
	first, second := func(o *history) string { return o.a }, func(o *history) string { return o.b }
	run := func(h *harness.H, template func(*history) string, flags ...string) *harness.Output {
		var documents []string
		for _, o := range objects {
			documents = append(documents, template(o))
		}
		h.WriteText("app/all.yaml", strings.Join(documents, "\n---\n"))
		return h.Run("deploy", deployArgs(append(flags, mode, "--no-verify-result", "--no-prune", "-o", "json")...)...)
	}
	find := func(ref string) *history {
		if i := slices.IndexFunc(objects, func(o *history) bool { return o.ref() == ref }); i >= 0 {
			return objects[i]
		}
		return &history{}
	}
	run(h, first).Succeeds()
	var flags []string
	if byHand {
		flags = []string{"--revert-edits"}
		for _, o := range objects {
			o.editByHand(t, h, random)
		}
	}

	watched, p := h.WithProxy(nil)
	if outcome := run(watched, second, flags...).Result(); outcome.Outcome != result.Success {
		for _, problem := range outcome.Errors {
			if o := find(problem.Object); !o.touchesImmutable || !immutableField.MatchString(problem.Cause) {
				t.Errorf("%v\n%s", problem, o)
			}
		}
		p.ExpectNone(t, "writes of a deploy that failed", proxy.Request.IsStackWrite)
		for _, problem := range outcome.Errors {
			objects = slices.DeleteFunc(objects, func(o *history) bool { return o.ref() == problem.Object })
		}
		outcome = run(h, second, append(flags, []string{"--no-preflight=false", "--no-preflight"}[random.IntN(2)])...).Result()
		for _, problem := range outcome.Errors {
			t.Fatalf("%v\n%s", problem, find(problem.Object))
		}
	}

	fresh := h.InNewNamespace()
	run(fresh, second).Succeeds()
	for _, o := range objects {
		if diff := udiff.Unified("B alone", "B over A", storedForm(t, fresh, o), storedForm(t, h, o)); diff != "" {
			t.Errorf("%s\n%s", o, diff)
		}
	}
	watched, p = h.WithProxy(nil)
	outcome := run(watched, second).Result()
	for _, problem := range outcome.Errors {
		t.Errorf("%v\n%s", problem, find(problem.Object))
	}
	for _, o := range objects {
		if i := slices.IndexFunc(outcome.Warnings, func(text string) bool { return strings.Contains(text, o.ref()+": it keeps what was added by hand") }); i >= 0 {
			t.Errorf("%s\n%s", outcome.Warnings[i], o)
		}
	}
	check.Equal(t, "the result of an unchanged deploy", outcome.Outcome, result.Success)
	p.ExpectNone(t, "writes of an unchanged deploy", proxy.Request.IsStackWrite)
}

var immutableField = regexp.MustCompile(`(^|is invalid: )(spec\.\S+|type|volumeMode): .*(immutable|may not change|updates to statefulset spec)`)

func newHistory(t *testing.T, random *rand.Rand, kind templateKind, name, class string) *history {
	t.Helper()
	o := &history{kind: schema.FromAPIVersionAndKind(kind.apiVersion, kind.kind), name: name}
	base := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: NAME, labels: {branch: a}}}", kind.apiVersion, kind.kind)
	a, edited, b := []string{base, kind.base}, []string{base, kind.base}, []string{base, kind.base}
	for _, option := range slices.Concat(kind.options, metadataOptions) {
		pick := func() string { return option.variants[random.IntN(len(option.variants))] }
		was := pick()
		vary := func(oneIn int) string {
			if random.IntN(oneIn) > 0 {
				return was
			}
			now := pick()
			o.touchesImmutable = o.touchesImmutable || option.immutable && now != was
			return now
		}
		byHand := vary(3)
		// The server never accepts this edit, and may drop the connection over it.
		if strings.Contains(byHand, "clusterIP: None") {
			byHand = was
		}
		a, edited, b = append(a, was), append(edited, byHand), append(b, vary(2))
	}
	build := func(parts []string) string {
		var object any
		for _, part := range parts {
			var fields any
			check.NoError(t, yaml.Unmarshal([]byte(strings.NewReplacer("NAME", name, "CLASS", class).Replace(part)), &fields))
			object = overlay(object, fields)
		}
		text, err := json.Marshal(object)
		check.NoError(t, err)
		return string(text)
	}
	o.a, o.edited, o.b = build(a), build(edited), build(b)
	return o
}

func overlay(base, top any) any {
	switch base := base.(type) {
	case map[string]any:
		for key, value := range top.(map[string]any) {
			base[key] = overlay(base[key], value)
		}
		return base
	case []any:
		for i, item := range top.([]any) {
			base[i] = overlay(base[i], item)
		}
		return base
	}
	return top
}

// editByHand sends what kubectl patch would, without starting it for each object. The server may refuse the edit.
func (o *history) editByHand(t *testing.T, h *harness.H, random *rand.Rand) {
	t.Helper()
	// Nobody's edit drops the annotations that kdeploy and controllers keep.
	annotated := func(text string) []byte {
		object := &unstructured.Unstructured{}
		check.NoError(t, object.UnmarshalJSON([]byte(text)))
		if object.GetAnnotations() == nil {
			object.SetAnnotations(map[string]string{})
		}
		data, err := object.MarshalJSON()
		check.NoError(t, err)
		return data
	}
	from, to := annotated(o.a), annotated(o.edited)
	patchType := types.MergePatchType
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(from, to, from)
	check.NoError(t, err)
	typed, err := scheme.Scheme.New(o.kind)
	check.NoError(t, err)
	if strategic, err := strategicpatch.CreateTwoWayMergePatch(from, to, typed); err == nil && random.IntN(2) == 0 {
		patch, patchType = strategic, types.StrategicMergePatchType
	}
	resource, _ := meta.UnsafeGuessKindToResource(o.kind)
	_, err = h.Dynamic.Resource(resource).Namespace(h.Namespace).Patch(t.Context(), o.name, patchType, patch, metav1.PatchOptions{FieldManager: "kubectl-patch"})
	if !apierrors.IsInvalid(err) {
		check.NoError(t, err)
		o.edit = string(patch)
	}
}

var assignedValue = regexp.MustCompile(`(?m)((?:odePort|controller-uid): ).*$|(clusterIP: |- )\d+\.\d+\.\d+\.\d+$`)

// storedForm is the live object as YAML, without what the server assigns.
func storedForm(t *testing.T, h *harness.H, o *history) string {
	t.Helper()
	object := h.Get(o.ref())
	annotations := object.GetAnnotations()
	for _, key := range []string{"kubectl.kubernetes.io/last-applied-configuration", "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"} {
		delete(annotations, key)
	}
	object.Object["metadata"] = map[string]any{"labels": object.GetLabels(), "annotations": annotations}
	delete(object.Object, "status")
	text, err := yaml.Marshal(object.Object)
	check.NoError(t, err)
	return assignedValue.ReplaceAllString(string(text), "$1$2(assigned)")
}
