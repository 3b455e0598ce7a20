package rollout_test

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

// global is a stack of cluster-scoped objects that no other test's selector matches.
type global struct {
	*harness.H
	selector string
}

func newGlobal(t *testing.T) global {
	h := harness.New(t)
	g := global{h, "owner=" + h.Namespace}
	t.Cleanup(func() {
		for _, resource := range []schema.GroupVersionResource{
			{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterroles"},
			{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
		} {
			err := h.Dynamic.Resource(resource).DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: g.selector})
			if err != nil {
				t.Error(err)
			}
		}
		if err := h.Client.CoreV1().Namespaces().Delete(context.Background(), g.name("extra"), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			t.Error(err)
		}
	})
	return g
}

func (g global) name(suffix string) string { return g.Namespace + "-" + suffix }

func (g global) role(suffix string) *harness.Manifest {
	return harness.Object("rbac.authorization.k8s.io/v1", "ClusterRole", g.name(suffix))
}

func (g global) write(manifests ...*harness.Manifest) {
	g.Write("cluster/stack.yaml", harness.Labelled(g.selector, manifests...)...)
}

func (g global) start(flags ...string) *harness.Process {
	return g.StartKdeploy(append([]string{"global-deploy", g.Context, "-f", "cluster", "-l", g.selector, "-o", "json"}, flags...)...)
}

func (g global) deploy(flags ...string) *harness.Output { return g.start(flags...).Wait() }

const clusterScope = "spec: {scope: Cluster}"

func TestGlobalDeployAppliesDiffsAndPrunes(t *testing.T) {
	g := newGlobal(t)
	widgets := g.CRD("Widget")
	reader, writer, extra := "ClusterRole/"+g.name("reader"), "ClusterRole/"+g.name("writer"), "Namespace/"+g.name("extra")
	crd := "CustomResourceDefinition/" + widgets.Name()
	g.write(g.role("reader"), g.role("writer"), harness.Object("v1", "Namespace", g.name("extra")), widgets.Manifest())
	g.deploy().Succeeds().Did(result.Created, reader, writer, extra, crd)
	g.Expect(reader, `.metadata.annotations.kdeploy/stack`, g.selector)

	g.write(g.role("reader").Merge("rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]"))
	diff := g.Kdeploy("diff", "--global", "--context", g.Context, "-f", "cluster", "-l", g.selector, "--exit-code")
	diff.Exits(2).Matches(`^\+ +- pods$`).Matches(`^pruned +` + writer)
	g.Expect(reader, ".rules[*].verbs[*]", "")

	g.deploy("--no-prune").Succeeds().Did(result.Configured, reader)
	g.Present(writer)

	g.deploy().Succeeds().Did(result.Pruned, writer)
	g.Absent(writer)
	g.Present(reader, extra, crd)

	g.deploy("--delete-data").Succeeds().Did(result.Pruned, crd)
	g.Present(extra)
}

func TestGlobalDiffTakesTheArgumentsOfGlobalDeploy(t *testing.T) {
	g := newGlobal(t)
	g.write(g.role("reader"))
	g.Kdeploy("diff", "--global", "no-such-context", "-f", "cluster", "-l", g.selector).Fails("context", "no-such-context")
	g.Kdeploy("diff", "--global", g.Context, "-f", "cluster", "-l", g.selector, "-o", "json").Succeeds().
		Did(result.Created, "ClusterRole/"+g.name("reader"))
	g.Absent("ClusterRole/" + g.name("reader"))
	expectSame(t, "Leases", g.Names("Lease", ""))
}

func TestGlobalDeployRefusals(t *testing.T) {
	g := newGlobal(t)
	g.write(g.role("reader"))
	g.Kdeploy("global-deploy", g.Context, "-f", "cluster").Fails("--selector")

	g.write(g.role("reader"), harness.ConfigMap("settings"))
	g.deploy().Fails("ConfigMap/settings", "namespace")

	g.write(g.role("reader"), g.CRD("Widget").Manifest().Annotations("kdeploy/instance-timeout=soon"),
		g.CRD("Gadget").Manifest().Annotations(`krane.shopify.io/instance-rollout-conditions={"success_conditions": [{"path": "$.a"}]}`))
	g.deploy().Fails("instance-timeout is invalid", "a condition lacks its path or its value")
	g.Absent("ClusterRole/"+g.name("reader"), "ConfigMap/settings", "CustomResourceDefinition/"+g.CRD("Widget").Name())
}

func TestCRDAndItsInstanceArriveTogether(t *testing.T) {
	g := newGlobal(t)
	widgets := g.CRD("Widget")
	g.write(widgets.Instance("w"), widgets.Manifest().Merge(clusterScope).Annotations("kdeploy/instance-rollout-conditions=true"))
	running := g.start().WaitFor("waiting    Widget/w")
	reportStatus(g.H, widgets.Ref("w"), 1, "conditions: [{type: Ready, status: 'True'}]")
	out := running.Wait().Succeeds()
	expect(t, out, "CustomResourceDefinition/"+widgets.Name(), result.Ready, "established")
	expect(t, out, "Widget/w", result.Ready, "conditions are met")
}

func TestGlobalDeployTimesOutUnlessItDoesNotVerify(t *testing.T) {
	g := newGlobal(t)
	widgets := g.InstallCRD("Widget", clusterScope, annotated("kdeploy/instance-rollout-conditions", "true"), annotated("kdeploy/predeployed", "false"))
	old := "ClusterRole/" + g.name("old")
	g.write(g.role("old"))
	g.deploy().Succeeds()

	g.write(widgets.Instance("w").Annotations("kdeploy/timeout-override=1s"))
	expect(t, g.deploy().TimesOut(), "Widget/w", result.TimedOut)
	g.Present(old)

	g.deploy("--no-verify-result").Succeeds()
	g.Absent(old)
}

func TestCRDWhoseNamesConflictFails(t *testing.T) {
	g := newGlobal(t)
	g.InstallCRD("Widget")
	gadgets := g.CRD("Gadget")
	g.write(gadgets.Manifest().Merge("spec: {names: {listKind: WidgetList}}"))
	expect(t, g.deploy().Fails(), "CustomResourceDefinition/"+gadgets.Name(), result.Failed, "names are not accepted", "WidgetList")
}
