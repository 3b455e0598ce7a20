package sources_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/testcluster"
)

// objectsIn returns each object as JSON, read by another parser than kdeploy's.
func objectsIn(t *testing.T, output *harness.Output) (objects []string) {
	t.Helper()
	for document := range strings.SplitSeq("\n"+output.Succeeds().Stdout, "\n---\n") {
		object, err := yaml.YAMLToJSON([]byte(document + "\n"))
		check.NoError(t, err)
		if string(object) != "null" {
			objects = append(objects, string(object))
		}
	}
	if len(objects) == 0 {
		t.Fatalf("there are no objects in\n%s", output)
	}
	slices.Sort(objects)
	return objects
}

func TestRenderGivesWhatKubectlKustomizeDoes(t *testing.T) {
	h := harness.New(t)
	copyFixture(t, h, "kustomization", "k")
	h.WriteText("k/traced/kustomization.yaml", "resources: [../staging]\nbuildMetadata: [originAnnotations]\n")
	for _, dir := range []string{"k/base", "k/staging", "k/traced"} {
		check.Equal(t, "objects", objectsIn(t, h.Kdeploy("render", "-k", dir)), objectsIn(t, h.Kubectl("kustomize", dir)))
	}
}

func TestRenderGivesWhatHelmTemplateDoes(t *testing.T) {
	h, helm := harness.New(t), program(t, testcluster.Helm)
	copyFixture(t, h, "chart", "chart")
	values, err := filepath.Abs("../../testdata/fixtures/chart-values.yaml")
	check.NoError(t, err)
	h.StartProgram(helm, "package", "chart").Wait().Succeeds()
	for _, args := range [][]string{
		{"chart"},
		{"chart", "--values", values},
		{"shop-1.2.3.tgz", "--set-string", "build=7", "--set", `replicas=2,cache.enabled=false,env.LIST=a\,b`, "--values", values},
	} {
		ours := h.Kdeploy(slices.Concat([]string{"render", "-n", "staging", "-l", "branch=login,app=shop", "--chart"}, args)...)
		theirs := h.StartProgram(helm, slices.Concat([]string{"template", "-n", "staging", "--include-crds", "shop-login"}, args)...).Wait()
		check.Equal(t, "objects", objectsIn(t, ours), objectsIn(t, theirs))
		ours.Has(`ConfigMap/shop-login-shop: duplicate key "version"`)
	}
}

func TestSourcesCombineInOneStack(t *testing.T) {
	h := harness.New(t)
	copyFixture(t, h, "kustomization", "k")
	writeChart(h, configMap("from-chart", "x"))
	h.Write("plain.yaml", harness.ConfigMap("plain"))
	all := []string{"-k", "k/staging", "--chart", "chart", "-f", "plain.yaml", "-l", "branch=a", "-o", "json"}
	before := h.Snapshot("")
	h.Run("deploy", all...).Fails("k/base/web.yaml", "Deployment/staging-web", "chart/templates/all.yaml", "--fill-labels")
	before.Unchanged()

	all = append(all, "--fill-labels")
	h.Run("deploy", all...).Succeeds()
	h.Expect("Deployment/staging-web", ".spec.template.metadata.labels.branch", "a")
	h.Present("ConfigMap/from-chart", "ConfigMap/plain")
	before = h.Snapshot("")
	h.Run("deploy", all...).Succeeds()
	before.Unchanged()

	h.Write("plain.yaml", harness.ConfigMap("plain").Labels("branch=b"))
	h.Run("deploy", all...).Fails("does not match labels branch=b").Lacks("--fill-labels")
	before.Unchanged()
}

func TestEachCommandTakesItsHalfOfAMixedChart(t *testing.T) {
	h := harness.New(t)
	served, own := h.InstallCRD("Region", `spec: {scope: Cluster}`), h.CRD("Cart")
	role := harness.Object("rbac.authorization.k8s.io/v1", "ClusterRole", h.Namespace)
	writeChart(h, h.YAML(own.Instance("one"), served.Instance("north"), role, harness.ConfigMap("settings")))
	h.Write("chart/crds/cart.yaml", own.Manifest())
	flags := chartAs(h.Namespace, "-o", "json")
	h.Run("deploy", flags...).Fails("chart/crds/cart.yaml", "--skip-cluster-scoped")

	h.Kdeploy(slices.Concat([]string{"global-deploy", h.Context, "--skip-namespaced"}, flags)...).Succeeds().Did(result.Skipped, "Cart/one", "ConfigMap/settings")
	h.Absent("ConfigMap/settings")
	h.Run("deploy", append(flags, "--skip-cluster-scoped")...).Succeeds().
		Did(result.Skipped, "CustomResourceDefinition/"+own.Name(), "Region/north", "ClusterRole/"+h.Namespace)
	h.Present("ConfigMap/settings", own.Ref("one"), served.Ref("north"), "ClusterRole/"+h.Namespace)
	h.Delete("CustomResourceDefinition/" + own.Name())
	h.Delete("ClusterRole/" + h.Namespace)
}
