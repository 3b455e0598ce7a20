package stacks_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestAnotherManagersLabelIsAConflict(t *testing.T) {
	h := harness.New(t)
	deployForLabels(h)
	const ref = "ConfigMap/settings"
	h.Run("label", ref, "--field-manager", "billing", "--labels", "team=x,cost=1").Succeeds()
	before := h.Snapshot("branch")

	h.Run("label", "-l", "branch=a", "--labels", "team=y").Fails(ref, "team=x is managed by billing", "--force-conflicts", "nothing was changed")
	before.Unchanged()

	h.Run("label", ref, "--labels", "cost=1").Succeeds() // the same value is no conflict
	h.Run("label", ref, "--labels", "team=y", "--force-conflicts").Succeeds()
	expectLabels(t, h, ref, labels{"team": "y", "cost": "1"}, nil)
	h.Run("label", ref, "--labels", "").Succeeds()
	expectLabels(t, h, ref, labels{"cost": "1"}, nil)
}

func TestLabelWithNoKnownManagerIsAConflict(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.ConfigMap("restored").Labels("team=x"))
	h.Patch("ConfigMap/restored", "metadata: {managedFields: [{}]}")

	h.Run("label", "cm/restored", "--labels", "team=y").Fails("team=x", "--force-conflicts")
	h.Expect("ConfigMap/restored", ".metadata.labels.team", "x")
}

func TestLabelSetMeanwhileIsAConflictToo(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.ConfigMap("settings"))
	labelling := pauseAt(h, proxy.Request.IsWrite, "label", "cm/settings", "--labels", "team=y")
	h.Patch("ConfigMap/settings", "metadata: {labels: {team: x}}")

	labelling.resume()
	labelling.Wait().Fails("team=x is managed by")
	h.Expect("ConfigMap/settings", ".metadata.labels.team", "x")
}

func TestLabelDoesNotBringBackADeletedObject(t *testing.T) {
	h := harness.New(t)
	h.Create(harness.ConfigMap("settings"))
	labelling := pauseAt(h, proxy.Request.IsWrite, "label", "cm/settings", "--labels", "team=y")
	h.Delete("ConfigMap/settings")

	labelling.resume()
	labelling.Wait().Fails("ConfigMap/settings")
	h.Absent("ConfigMap/settings")
}

func TestLabelRefusesWhatWouldDoHarm(t *testing.T) {
	h := harness.New(t)
	deploy(h, "branch=a", harness.ConfigMap("settings"), harness.Job("import"),
		harness.Deployment("web").PodLabels("track=stable").Merge("spec: {selector: {matchExpressions: [{key: canary, operator: DoesNotExist}]}}"))
	deployOne(h, "product=blog", "other")
	pod := "pod/" + h.Names("Pod", "app=web")[0]
	watched, p := h.WithProxy(nil)

	for _, each := range []struct {
		args  []string
		cause string
	}{
		{[]string{"cm/settings", "--labels", "branch=b"}, "the selector of stack branch=a"},
		{[]string{"cm/settings", "--labels", "product=blog"}, "the selector of stack product=blog"},
		{[]string{"deploy/web", "--template-labels", "app=other"}, "the selector of Deployment/web"},
		{[]string{"deploy/web", "--template-labels", "canary=yes"}, "the selector of Deployment/web"},
		{[]string{pod, "--labels", "app=other"}, "the selector of ReplicaSet/web-"},
		{[]string{"-l", "branch=a", "--labels", "team=x", "--template-labels", "tier=web"}, "Job/import: a Job's pod template is immutable"},
		{[]string{"cm/settings", "--template-labels", "tier=web"}, "no pod template"},
		{[]string{"cm/settings", "cm/missing", "--labels", "team=x"}, "ConfigMap/missing"},
		{[]string{"nonsense/settings", "--labels", "team=x"}, "KIND/NAME"},
		{[]string{"cm/settings", "--labels", "team=not valid"}, "not a valid label value"},
		{[]string{"cm/settings", "--labels", "team=x", "--field-manager", "kdeploy"}, "--field-manager"},
		{[]string{"--labels", "team=x"}, "by name or by --selector"},
		{[]string{"-l", "branch=none", "--labels", "team=x"}, "has no objects"},
	} {
		watched.Run("label", with(each.args, "--force-conflicts")...).Fails(each.cause)
	}
	p.ExpectNone(t, "writes", proxy.Request.IsWrite)
}

func TestTemplateLabelsReachEveryKindOfWorkload(t *testing.T) {
	h := harness.New(t)
	deploy(h, "branch=a", harness.StatefulSet("db").Replicas(0), harness.PodTemplate("console"),
		harness.DaemonSet("agent").Merge("spec: {updateStrategy: {type: OnDelete}}"))

	h.Run("label", "-l", "branch=a", "--template-labels", "tier=x").Succeeds().
		Matches(`StatefulSet/db .*this rolls its pods`).Matches(`DaemonSet/agent .*only new pods`)
	h.Expect("StatefulSet/db", ".spec.template.metadata.labels.tier", "x")
	h.Expect("DaemonSet/agent", ".spec.template.metadata.labels.tier", "x")
	h.Expect("PodTemplate/console", ".template.metadata.labels.tier", "x")
}
