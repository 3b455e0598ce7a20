package deploy_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestBranchesCoexistAndPruneOnlyTheirOwn(t *testing.T) {
	h := harness.New(t)
	h.Write("shared/all.yaml", harness.ConfigMap("common").Labels("shared-resource=true"))
	h.Run("deploy", "-f", "shared", "-l", "shared-resource=true").Succeeds()
	for _, branch := range []string{"main", "staging"} {
		selector := "branch=" + branch
		h.Write(branch+"/web.yaml", objects{harness.Deployment(branch).ConfigEnv("common"), harness.Service(branch)}.labelled(selector)...)
		h.Write(branch+"/old.yaml", harness.ConfigMap(branch+"-old").Labels(selector))
		h.Run("deploy", "-f", branch, "-l", selector).Succeeds()
		h.Expect("Deployment/"+branch, stackAnnotationPath, selector)
	}

	before := h.Snapshot("")
	h.Remove("staging/old.yaml")
	h.Run("deploy", "-f", "staging", "-l", "branch=staging").Succeeds("1 to prune (ConfigMap/staging-old)").
		Matches(`pruned.*ConfigMap/staging-old|ConfigMap/staging-old.*pruned`).Lacks("main")
	before.Changed("deleted ConfigMap/staging-old")
}

func TestForgottenSelectorIsRefusedUnlessAdoptAll(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{placeholder()}).Succeeds()
	deployAs(h, theirs, objects{harness.ConfigMap("other"), harness.ConfigMap("common").Annotations(shared)}).Succeeds()
	h.Create(harness.ConfigMap("by-hand"))
	h.Write("all.yaml", placeholder())

	before := h.Snapshot("")
	h.Run("deploy", "-f", "all.yaml").Fails("branch=a; branch=b", "--adopt-all")
	h.Run("deploy", "-f", "all.yaml", "--adopt", "--no-prune").Fails("branch=a; branch=b")
	h.Run("deploy", "-f", "all.yaml", "--selector", "").Fails("selector is empty")
	h.Run("deploy", "-f", "all.yaml", "--selector", "branch=").Fails("unset variable")
	before.Unchanged()

	h.Run("deploy", "-f", "all.yaml", "--adopt-all").Succeeds()
	before.Changed("changed ConfigMap/placeholder", "deleted ConfigMap/other")
}

func TestWholeNamespaceStackPrunesOnlyWhatWasApplied(t *testing.T) {
	h := harness.New(t)
	kubectlApply(h, objects{harness.ConfigMap("applied")})
	h.Create(harness.ConfigMap("by-hand"))
	before := h.Snapshot("")
	h.Write("all.yaml", placeholder())
	h.Run("deploy", "-f", "all.yaml", "-o", "json").Succeeds().Did(result.Kept)
	before.Changed("created ConfigMap/placeholder", "deleted ConfigMap/applied")
	refused(t, deploy(h, objects{placeholder()}), "it belongs to the whole-namespace stack")
}

func TestWiderSelectorKeepsTheNarrowerStack(t *testing.T) {
	h := harness.New(t)
	deployAs(h, "branch=a,app=web", objects{harness.ConfigMap("narrow"), harness.ConfigMap("wanted")}).Succeeds()
	h.Expect("ConfigMap/narrow", stackAnnotationPath, "app=web,branch=a")

	out := deployAs(h, "app=web", objects{placeholder()}).Succeeds()
	kept(t, h, out, "ConfigMap/narrow", "it belongs to stack app=web,branch=a")

	wide := objects{placeholder(), harness.ConfigMap("wanted")}
	out = deployAs(h, "app=web", wide, "--adopt").Succeeds().Did(result.Configured, "ConfigMap/wanted")
	kept(t, h, out, "ConfigMap/narrow", "it belongs to")
	h.Expect("ConfigMap/wanted", stackAnnotationPath, "app=web")

	deployAs(h, "app=web", wide, "--adopt-all").Succeeds().Did(result.Pruned, "ConfigMap/narrow")
	h.Absent("ConfigMap/narrow")
}

func TestSomeoneElsesObjectIsRefusedUntilAdopted(t *testing.T) {
	h := harness.New(t)
	deployAs(h, theirs, objects{harness.ConfigMap("settings", "owner=b"), harness.ConfigMap("rest")}).Succeeds()
	h.Create(harness.Secret("by-hand").Labels("team=x"))
	wanted := objects{placeholder(), harness.ConfigMap("settings", "owner=a"), harness.Secret("by-hand")}

	before := h.Snapshot("")
	for _, flag := range []string{"--preflight", "--no-preflight", "--server-side"} {
		refused(t, deploy(h, wanted, flag), "ConfigMap/settings: it belongs to stack branch=b", "--adopt",
			"Secret/by-hand: it exists and is not this stack's", "team=x")
	}
	before.Unchanged()

	deploy(h, wanted, "--adopt").Succeeds()
	before.Changed("created ConfigMap/placeholder", "changed ConfigMap/settings", "changed Secret/by-hand")
	h.Expect("ConfigMap/settings", stackAnnotationPath, ours)
	h.Expect("ConfigMap/settings", ".data.owner", "a")
	deployAs(h, theirs, objects{harness.ConfigMap("rest")}).Succeeds().Did(result.Pruned)
	deploy(h, objects{placeholder()}).Succeeds().Did(result.Pruned, "ConfigMap/settings", "Secret/by-hand")
}

// The server starts no managedFields for an object that is created with nothing but a name.
func TestAdoptedBareObjectCanBePruned(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.ConfigMap("patched"), harness.ConfigMap("create"), harness.ConfigMap("replace"))
	deploy(h, objects{harness.ConfigMap("patched"), harness.ConfigMap("create").Annotations(createOnly),
		harness.ConfigMap("replace").Annotations("kdeploy/deploy-method-override=replace")}, "--adopt").Succeeds()
	deploy(h, objects{placeholder()}).Succeeds().Did(result.Pruned, "ConfigMap/patched", "ConfigMap/create", "ConfigMap/replace")
}

func TestOwnObjectThatLostItsLabelsGetsThemBack(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{placeholder()}).Succeeds()
	h.Patch("ConfigMap/placeholder", "metadata: {labels: null}")
	deploy(h, objects{placeholder()}).Succeeds().Did(result.Configured, "ConfigMap/placeholder")
	h.Expect("ConfigMap/placeholder", ".metadata.labels.branch", "a")
}

func TestSharedObjectsDoNotFlipBetweenStacks(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"--no-server-side", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			h := harness.New(t)
			common := func(value string) objects {
				return objects{harness.ConfigMap("common", "key="+value).Annotations(shared), scaledToZero("cache").Annotations(shared),
					harness.ConfigMap("whole").Annotations(shared, "kdeploy/deploy-method-override=replace")}
			}
			asOwner := func(value string) *harness.Output {
				return deploy(h, common(value), mode, "--labels", "team=red,cost=1").Succeeds()
			}
			asOtherStack := func(value string) *harness.Output {
				return deployAs(h, theirs, common(value), mode, "--labels", "team=blue,tier=2").Succeeds()
			}
			asOwner("1")
			before := h.Snapshot("")
			asOtherStack("1").Did(result.Configured)
			before.Unchanged()

			asOtherStack("2").Did(result.Configured, "ConfigMap/common")
			h.Expect("ConfigMap/common", ".data.key", "2")
			h.Expect("ConfigMap/common", stackAnnotationPath, ours)
			h.Expect("ConfigMap/common", ".metadata.labels", `{"branch":"a","cost":"1","team":"red"}`)
			asOwner("2").Did(result.Configured)
			before.Changed("changed ConfigMap/common")
		})
	}
}

func TestSharingTakesBothSidesAndForbidsDeletion(t *testing.T) {
	h := harness.New(t)
	deploy(h, objects{harness.ConfigMap("common").Annotations(shared), harness.ConfigMap("private")}).Succeeds()
	before := h.Snapshot("")
	refused(t, deployAs(h, theirs, objects{harness.ConfigMap("common"), harness.ConfigMap("private").Annotations(shared)}),
		"annotate the template kdeploy/lifecycle: shared", "ConfigMap/private: it belongs to stack branch=a")
	refused(t, deploy(h, objects{harness.ConfigMap("common", "new=1").Annotations(shared, replaceForce)}), "but it is shared")
	before.Unchanged()
	kept(t, h, deploy(h, objects{placeholder()}, "--delete-data", "--adopt-all").Succeeds(), "ConfigMap/common", "it is shared")
}

func TestLabelsReachObjectsAndPodsButNoSelector(t *testing.T) {
	h := harness.New(t)
	h.Write("app/all.yaml", scaledToZero("web"), harness.CronJob("nightly"), serviceWithoutPods("web"), statefulSetWithPVC("db", "Retain"),
		harness.ConfigMap("own").Labels("team=mine"))
	h.WriteText("app/tags.yaml.tmpl", "{apiVersion: v1, kind: ConfigMap, metadata: {name: tags}, data: {{ stackLabels | toJson }} }")
	h.Run("deploy", "-f", "app", "-l", ours, "--labels", "branch=a,team=red").Succeeds()

	const both = `{"branch":"a","team":"red"}`
	h.Expect("Service/web", ".metadata.labels", both)
	h.Expect("ConfigMap/tags", ".data", both)
	h.Expect("ConfigMap/own", ".metadata.labels.team", "mine")
	h.Expect("Deployment/web", ".spec.template.metadata.labels.team", "red")
	h.Expect("CronJob/nightly", ".spec.jobTemplate.metadata.labels.team", "red")
	h.Expect("CronJob/nightly", ".spec.jobTemplate.spec.template.metadata.labels.team", "red")
	h.Expect("Deployment/web", ".spec.selector.matchLabels", `{"app":"web"}`)
	h.Expect("Service/web", ".spec.selector", `{"app":"web"}`)
	h.Expect("StatefulSet/db", ".spec.volumeClaimTemplates[0].metadata.labels", "")
	if got := h.Run("status", "-l", ours, "-o", "json").Succeeds().Result().Labels; got["team"] != "red" || got["branch"] != "a" {
		t.Errorf("status gives the labels %v", got)
	}
}
