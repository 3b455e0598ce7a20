package deploy_test

import (
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestFilesDirectoriesAndStdinMakeOneStack(t *testing.T) {
	h := harness.New(t)
	h.Write("dir/one.yml", harness.ConfigMap("one").Labels(ours))
	h.Write("dir/below/ignored.yaml", harness.ConfigMap("ignored").Labels(ours))
	h.WriteText("two.yaml.erb", `{apiVersion: v1, kind: ConfigMap, metadata: {name: two, labels: {branch: "<%= branch %>"}}, data: {size: "1e3"}}`)
	h.WithStdin(h.YAML(harness.ConfigMap("three").Labels(ours))).Run("deploy", "-f", "dir", "two.yaml.erb", "-", "-l", ours, "-o", "json").
		Succeeds().Did(result.Created, "ConfigMap/one", "ConfigMap/two", "ConfigMap/three")
	h.Expect("ConfigMap/two", ".data.size", "1e3")
	h.Absent("ConfigMap/ignored")
}

func TestOneBadResourceStopsEveryWrite(t *testing.T) {
	h := harness.New(t)
	key := h.NewKey()
	watched, p := h.WithEnv(key.Env()).WithProxy(nil)
	h.Write("good/all.yaml", append(configMaps("good", 97), harness.Secret("plain", "key=value"), harness.Task("migrate")).labelled(ours)...)
	h.WriteText("good/secrets.ejson", key.Secrets(`{"api": {"_type": "Opaque", "_labels": {"_branch": "a"}, "data": {"token": "correct-horse"}}}`))
	configMap := func(metadata string) string { return "apiVersion: v1\nkind: ConfigMap\nmetadata: {" + metadata + "}\n" }

	for _, c := range []struct {
		name, file, text string
		want             []string
	}{
		{"mismatch", "bad.yaml", configMap("name: x, labels: {app: shop, branch: main}"), []string{"bad.yaml:3", "selector branch=a does not match labels app=shop,branch=main"}},
		{"pod labels only", "bad.yaml", h.YAML(harness.Job("job-").PodLabels(ours)), []string{"does not match labels (none)"}},
		{"bad YAML", "bad.yaml", "kind: [\n", []string{"bad.yaml:", "invalid YAML"}},
		{"no kind or name", "bad.yaml", "apiVersion: v1\nmetadata: {name: x}\n---\n" + configMap("labels: {branch: a}"), []string{"bad.yaml:1", "kind", "name"}},
		{"unquoted values", "bad.yaml", configMap("name: x, labels: {branch: a, live: true, size: 12}, annotations: {note: null}"), []string{"bad.yaml:3", "live", "size", "note"}},
		{"invalid name", "bad.yaml", configMap("name: 'Fix/Login_#2', labels: {branch: a}"), []string{"not valid for a ConfigMap", "slug"}},
		{"twice", "bad.yaml", configMap("name: good1, labels: {branch: a}"), []string{"defined twice"}},
		{"foreign namespace", "bad.yaml", configMap("name: x, namespace: elsewhere, labels: {branch: a}"), []string{`metadata.namespace is "elsewhere"`}},
		{"misspelt binding", "bad.yaml.tmpl", configMap("name: '{{ .brnach }}'"), []string{"bad.yaml.tmpl:3", "brnach"}},
		{"Ruby", "bad.yaml.erb", "<% 3.times do %>\n", []string{"bad.yaml.erb:1", "krane render"}},
		{"misnamed template", "bad.yaml", configMap("name: '<%= branch %>', labels: {branch: a}"), []string{".erb"}},
		{"unknown kind", "bad.yaml", h.YAML(h.CRD("Gadget").Instance("x").Labels(ours)), []string{"does not serve Gadget"}},
		{"old version", "bad.yaml", h.YAML(harness.Object("batch/v1beta1", "CronJob", "x").Labels(ours)), []string{"it serves CronJob in batch/v1"}},
		{"cluster-scoped", "bad.yaml", h.YAML(h.CRD("Gadget").Manifest().Labels(ours)), []string{"cluster-scoped", "global-deploy"}},
		{"no containers", "bad.yaml", h.YAML(scaledToZero("web").Labels(ours).Merge("spec: {template: {spec: {containers: null}}}")), []string{"Deployment/web", "containers"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			h.WriteText(c.file, c.text)
			watched.For(t).Run("deploy", "-f", "good", c.file, "-l", ours).Fails(c.want...)
			expectWrites(t, p)
		})
	}
	if leases := h.Names("Lease", ""); len(leases) > 0 {
		t.Errorf("refused first deploys left the Leases %v", leases)
	}
}

func TestEmptyInputPrunesNothing(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{placeholder()}).Succeeds()
	h.WriteText("comments.yaml", "# nothing\n---\n")
	h.Write("other.yaml", harness.ConfigMap("other").Labels(theirs))
	h.Run("deploy", "-f", "-", "-l", ours, "--max-prune", "100%").Fails("no resources")
	h.Run("deploy", "-f", "comments.yaml", "-l", ours).Fails("no resources", "destroy")
	h.Run("deploy", "-f", "other.yaml", "-l", ours, "--selector-as-filter").Fails("no resources are left")
	h.Present("ConfigMap/placeholder")
}

func TestFilterSkipsOthersAndStillPrunes(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.ConfigMap("old")}).Succeeds()
	before := h.Snapshot("")
	h.Write("mixed.yaml", placeholder().Labels(ours), harness.ConfigMap("other").Labels(theirs), harness.ConfigMap("bare"))
	h.Run("deploy", "-f", "mixed.yaml", "-l", ours, "--selector-as-filter", "-o", "json").Succeeds().Did(result.Skipped, "ConfigMap/other", "ConfigMap/bare")
	before.Changed("created ConfigMap/placeholder", "deleted ConfigMap/old")
}

func TestProtectedNamespaceIsNeverPruned(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.ConfigMap("old")}).Succeeds()
	refused(t, deploy(h, objects{placeholder()}, "--protected-namespaces", h.Namespace), "is protected")
	h.Absent("ConfigMap/placeholder")
	deploy(h, objects{placeholder()}, "--protected-namespaces", h.Namespace, "--no-prune").Succeeds("is protected")
	h.Present("ConfigMap/placeholder", "ConfigMap/old")
	deploy(h, objects{placeholder()}, "--protected-namespaces", "").Succeeds().Did(result.Pruned, "ConfigMap/old")
}

func TestServiceThatReachesOtherBranchesCausesAWarning(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{scaledToZero("web").PodLabels(ours), harness.Service("web")}).Succeeds("can reach other branches' pods")
	h.Expect("Service/web", ".spec.selector", `{"app":"web"}`)
}

func TestKindInstalledAMomentAgoIsFound(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{placeholder()}).Succeeds()
	crd := h.InstallCRD("Widget")
	deploy(h, objects{placeholder(), crd.Instance("w").Merge("spec: {a: 1, b: 2}")}).Succeeds().Did(result.Created, "Widget/w")
	h.Patch(crd.Ref("w"), "spec: {foreign: 3}")
	deploy(h, objects{placeholder(), crd.Instance("w").Merge("spec: {a: 4}")}).Succeeds()
	h.Expect(crd.Ref("w"), ".spec", `{"a":4,"foreign":3}`)
	deploy(h, objects{placeholder()}).Succeeds().Did(result.Pruned, "Widget/w")
	h.Absent(crd.Ref("w"))
}

func TestExportedObjectsDeployUnderANewStack(t *testing.T) {
	h := harness.New(t)
	deployAs(h, theirs, objects{harness.ConfigMap("settings", "key=value"), harness.Secret("api", "token=correct-horse"), scaledToZero("web")}).Succeeds()
	exported := h.Kubectl("get", "configmap,secret,deployment", "-l", theirs, "-o", "yaml", "--show-managed-fields").Succeeds().Stdout

	other := h.InNewNamespace()
	other.WriteText("exported.yaml", strings.NewReplacer(h.Namespace, other.Namespace, "branch: b", "branch: a").Replace(exported))
	other.Run("deploy", "-f", "exported.yaml", "-l", ours).Succeeds()
	other.Expect("ConfigMap/settings", stackAnnotationPath, ours)
	if last := other.Field("ConfigMap/settings", lastAppliedPath); strings.Contains(last, theirs) || strings.Contains(last, "uid") {
		t.Errorf("the old object's metadata was applied: %s", last)
	}
	before := other.Snapshot("")
	other.Run("deploy", "-f", "exported.yaml", "-l", ours).Succeeds()
	before.Unchanged()
	deploy(other, objects{placeholder()}).Succeeds().Did(result.Pruned, "ConfigMap/settings", "Secret/api", "Deployment/web")
}
