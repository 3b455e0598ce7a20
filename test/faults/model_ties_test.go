package faults_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

// tiedStack is one of several stacks whose objects own and refer to each other's.
type tiedStack struct {
	h        *harness.H
	selector string
	global   bool
}

// tiedObject is a live object, named "namespace/Kind/name".
type tiedObject struct {
	*unstructured.Unstructured
	h *harness.H
}

func (o tiedObject) ref() string { return o.GetKind() + "/" + o.GetName() }

func (o tiedObject) qualifiedRef() string {
	return o.GroupVersionKind().GroupKind().String() + "/" + o.GetName()
}

// requires is what the object's pods need, as the model noted in an annotation.
func (o tiedObject) requires() []string { return strings.Fields(o.GetAnnotations()[requiresKey]) }

const requiresKey = "example.test/requires"

// tiedModel makes random histories in two namespaces and the cluster's scope. It predicts no outcome,
// but checks the promises after every step.
type tiedModel struct {
	*model
	namespaces []*harness.H
	stacks     []tiedStack
	tenants    harness.CRD
	deleted    int
	kept       int
}

func TestRandomHistoriesKeepWhatOthersOwnAndUse(t *testing.T) {
	t.Parallel()
	histories, steps, seed := 2, 30, seed(t)
	if isSoakRun() {
		histories, steps = 4, 150
	}
	for i := range histories {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			h := harness.New(t)
			m := &tiedModel{
				model:      &model{Rand: rand.New(rand.NewPCG(seed, uint64(i))), t: t, h: h},
				namespaces: []*harness.H{h, h.InNewNamespace()}, tenants: h.InstallCRD("Tenant", "spec: {scope: Cluster}"),
			}
			m.stacks = []tiedStack{{h, ours, false}, {h, theirs, false}, {m.namespaces[1], ours, false}, {h, "owner=" + h.Namespace, true}}
			t.Cleanup(func() {
				check.NoError(t, h.Client.SchedulingV1().PriorityClasses().DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "owner=" + h.Namespace}))
			})
			for step := range steps {
				m.addOwner(m.read())
				m.step(m.stacks[(step+m.IntN(2)*min(step/len(m.stacks), 1))%len(m.stacks)])
			}
			if m.deleted == 0 || m.kept == 0 {
				t.Errorf("this history shows too little: %d objects were deleted and %d kept", m.deleted, m.kept)
			}
		})
	}
}

func (m *tiedModel) read() map[string]tiedObject {
	live := map[string]tiedObject{}
	add := func(h *harness.H, selector string, kinds ...string) {
		for _, kind := range kinds {
			for _, object := range h.List(kind, selector) {
				live[object.GetNamespace()+"/"+object.GetKind()+"/"+object.GetName()] = tiedObject{&object, h}
			}
		}
	}
	for _, h := range m.namespaces {
		add(h, "branch", "ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim", "Deployment")
	}
	add(m.h, "owner="+m.h.Namespace, "PriorityClass", "Tenant."+m.tenants.Group)
	return live
}

// addOwner makes one object the dependent of another, in its namespace or in the cluster's scope.
func (m *tiedModel) addOwner(live map[string]tiedObject) {
	keys := slices.Sorted(maps.Keys(live))
	if len(keys) < 2 {
		return
	}
	dependent, owner := live[pick(m.model, keys)], live[pick(m.model, keys)]
	if dependent.GetUID() != owner.GetUID() && (owner.GetNamespace() == "" || owner.GetNamespace() == dependent.GetNamespace()) {
		m.t.Log(owner.ref(), "now owns", dependent.GetNamespace(), dependent.ref())
		dependent.h.Patch(dependent.qualifiedRef(), fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: '%s'}]}",
			owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID()))
	}
}

func (m *tiedModel) templates(stack tiedStack, live map[string]tiedObject) (manifests []*harness.Manifest) {
	name := func() string { return fmt.Sprint(stack.selector[len(stack.selector)-1:], m.IntN(3)) }
	if stack.global {
		return []*harness.Manifest{
			harness.Object("scheduling.k8s.io/v1", "PriorityClass", m.h.Namespace+"-"+name()).Merge("value: 1"), m.tenants.Instance("t" + name()),
		}
	}
	web, requires := harness.Deployment(name()).Replicas(0), ""
	for _, key := range slices.Sorted(maps.Keys(live)) {
		switch object := live[key]; {
		case !m.oneIn(5) || object.GetNamespace() != "" && object.GetNamespace() != stack.h.Namespace:
			continue
		case strings.Contains(requires, "/"+object.GetKind()+"/") || object.GetKind() == "Deployment" || object.GetKind() == "Tenant":
			continue
		case object.GetKind() == "PriorityClass":
			web.Merge("spec: {template: {spec: {priorityClassName: " + object.GetName() + "}}}")
		case object.GetKind() == "ServiceAccount":
			web.Merge("spec: {template: {spec: {serviceAccountName: " + object.GetName() + "}}}")
		default:
			web.Mounts(object.ref())
		}
		requires += " " + key
	}
	secret := harness.Secret("s" + name())
	if m.oneIn(5) {
		secret = harness.Secret("shared-" + name()).Annotations("kdeploy/lifecycle=shared")
	}
	return []*harness.Manifest{
		web.Annotations(requiresKey + "=" + requires + " "), secret, harness.ConfigMap("c" + name()), harness.ServiceAccount(name()),
		harness.PVC("p"+name(), "").Annotations("kdeploy/predeployed=false"),
	}
}

func (m *tiedModel) step(stack tiedStack) {
	before := m.read()
	args, deleteData := []string{"-l", stack.selector, "-o", "json"}, m.oneIn(2)
	if deleteData {
		args = append(args, "--delete-data")
	}
	switch {
	case m.oneIn(5):
		args = append([]string{"destroy", "--yes", fmt.Sprint("--global=", stack.global)}, args...)
	default:
		stack.h.Write("tied.yaml", harness.Labelled(stack.selector, m.templates(stack, before)...)...)
		verb := map[bool]string{false: "deploy", true: "global-deploy"}[stack.global]
		args = append([]string{verb, "-f", "tied.yaml", "--max-prune", "100%", "--no-verify-result"}, args...)
	}
	m.t.Log(stack.h.Namespace, args)
	out := stack.h.Kdeploy(args...).Succeeds()
	for _, resource := range out.Result().Resources {
		if strings.Contains(resource.Message, "needs it") || strings.Contains(resource.Message, "must stay") {
			m.kept++
		}
	}

	after, gone := m.read(), map[types.UID]string{}
	for key, object := range before {
		acting := stackAnnotation(object.Unstructured) == stack.selector && (stack.global || object.GetNamespace() == stack.h.Namespace)
		now, remains := after[key]
		switch {
		case remains && !acting && !reflect.DeepEqual(contentOf(object), contentOf(now)):
			m.t.Fatalf("%s is not the stack's, and has changed\n%s", key, out)
		case remains:
		case !acting || object.GetAnnotations()["kdeploy/lifecycle"] == "shared" || object.GetKind() == "PersistentVolumeClaim" && !deleteData:
			m.t.Fatalf("%s had to stay\n%s", key, out)
		default:
			gone[object.GetUID()] = key
			m.deleted++
		}
	}
	for key, object := range after {
		// The garbage collector takes its time, so a cascade is seen by the owner that has gone.
		for _, owner := range object.GetOwnerReferences() {
			if gone[owner.UID] != "" {
				m.t.Fatalf("%s will go with its owner %s\n%s", key, gone[owner.UID], out)
			}
		}
		for _, required := range object.requires() {
			if _, remains := after[required]; !remains {
				m.t.Fatalf("%s requires %s, which has gone\n%s", key, required, out)
			}
		}
	}
}

func contentOf(object tiedObject) []string {
	return []string{string(object.GetUID()), fmt.Sprint(object.GetGeneration(), object.GetLabels(), object.GetOwnerReferences()), stackAnnotation(object.Unstructured)}
}
