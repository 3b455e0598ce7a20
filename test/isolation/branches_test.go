package isolation_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

// placeholderRange starts the addresses that stand for those of new Services in dry runs.
// A cluster whose own range holds it assigns these last.
const placeholderRange = "198.18.0."

func shop() objects {
	return objects{
		harness.ConfigMap("settings", "DB_HOST=db"), harness.Secret("login", "password=correct-horse"),
		harness.Deployment("web").ConfigEnv("settings").SecretEnv("PASSWORD", "login", "password"), harness.Service("web"),
		idle("db"), service("db"), harness.CronJob("report"),
	}
}

func TestTwoBranchesOfAnUneditedApplication(t *testing.T) {
	inBothApplyModes(t, func(t *testing.T, h *harness.H, mode ...string) {
		watched, p := h.WithProxy(nil)
		for _, branch := range []string{"a", "b"} {
			warns(t, isolated(watched, branch, shop(), mode...))
		}
		p.ExpectNone(t, "writes of a placeholder", func(r proxy.Request) bool {
			return r.IsStackWrite() && strings.Contains(string(r.Body), placeholderRange)
		})
		check.Equal(t, "Deployments", h.Names("Deployment", ""), []string{"a-db", "a-web", "b-db", "b-web"})
		for _, branch := range []string{"a", "b"} {
			web, narrowed := "Deployment/"+branch+"-web", `{"app":"web","branch":"`+branch+`"}`
			h.Expect(web, ".spec.selector.matchLabels", narrowed)
			h.Expect("Service/"+branch+"-web", ".spec.selector", narrowed)
			h.Expect(web, containerPath+".envFrom[0].configMapRef.name", branch+"-settings")
			h.Expect(web, containerPath+".env[0].valueFrom.secretKeyRef.name", branch+"-login")
			h.Expect("ConfigMap/"+branch+"-settings", ".data.DB_HOST", "db")
			h.Expect(web, ".metadata.generation", "1")
			pods := h.Names("Pod", "branch="+branch)
			check.Equal(t, "pods", len(pods), 1)
			expectAliases(t, h, harness.Typed[corev1.Pod](h, "Pod/"+pods[0]).Spec, branch, "db", "web")
		}
		h.Kubectl("get", "deployments,replicasets,cronjobs,pods", "-o", "yaml").Succeeds("hostAliases").Lacks(placeholderRange)

		again, p := h.WithProxy(nil)
		isolated(again, "a", shop(), mode...).Succeeds().Did(result.Configured)
		p.ExpectNone(t, "writes", proxy.Request.IsStackWrite)

		other := h.Snapshot("branch=b")
		destroy(h, "a").Succeeds().Did(result.Pruned,
			"ConfigMap/a-settings", "Secret/a-login", "Deployment/a-web", "Service/a-web", "Deployment/a-db", "Service/a-db", "CronJob/a-report")
		check.Equal(t, "Services", h.Names("Service", ""), []string{"b-db", "b-web"})
		other.Unchanged()
	})
}

func TestDiffShowsANewIPAsAssignedAndListsRenames(t *testing.T) {
	h := harness.New(t)
	app := func() objects { return objects{idle("web"), service("web")} }
	before := h.Snapshot("")
	out := run(h, "diff", "a", app(), "--isolate").Did(result.Created, "Deployment/a-web", "Service/a-web")
	out.Has("Deployment/web becomes Deployment/a-web", "Service/web becomes Service/a-web").Lacks(placeholderRange).Matches(`ip: .*assigned`)
	before.Unchanged()

	isolated(h, "a", app()).Succeeds()
	run(h, "diff", "a", app(), "--isolate").Succeeds().Did(result.Unchanged, "Deployment/a-web", "Service/a-web")
	run(h, "diff", "a", append(app(), service("db")), "--isolate").Did(result.Configured, "Deployment/a-web").
		Lacks(placeholderRange).Matches(`ip: .*assigned`).Has("host alias for Service/a-db")
}

func TestRenderSaysThatItLeavesAliasesOut(t *testing.T) {
	h := harness.New(t)
	h.Write("app.yaml", idle("web"), service("web"))
	out := h.Kdeploy("render", "-f", "app.yaml", "-l", "branch=a", "--isolate").Succeeds("name: a-web", "branch: a").Lacks("hostAliases:")
	expectTexts(t, out, "notes", strings.ToLower(out.Stderr), []string{"alias"})
}

func TestNewServiceReplacesPodsAndRerunsNoJob(t *testing.T) {
	inBothApplyModes(t, func(t *testing.T, h *harness.H, mode ...string) {
		app := func(more ...*harness.Manifest) objects {
			return append(objects{idle("web"), service("web"), harness.Job("import")}, more...)
		}
		isolated(h, "a", app(), mode...).Succeeds()
		expectAliases(t, h, templateOf(h, "Job/a-import"), "a", "web")
		job := uid(h, "Job/a-import")

		isolated(h, "a", app(service("db")), mode...).Succeeds("its pods are replaced, to get a host alias for Service/a-db").Did(result.Configured, "Deployment/a-web")
		expectAliases(t, h, templateOf(h, "Deployment/a-web"), "a", "db", "web")
		isolated(h, "a", app(), mode...).Succeeds("to drop the host alias").Did(result.Pruned, "Service/a-db")
		expectAliases(t, h, templateOf(h, "Deployment/a-web"), "a", "web")
		check.Equal(t, "the Job's UID", uid(h, "Job/a-import"), job)

		// A Job that runs again for another reason gets the aliases as they now are.
		isolated(h, "a", objects{idle("web"), service("web"), service("db"), harness.Job("import").Env("ALL=yes")}, mode...).Succeeds().Did(result.Replaced, "Job/a-import")
		expectAliases(t, h, templateOf(h, "Job/a-import"), "a", "db", "web")
	})
}

func TestRecreatedServiceKeepsItsIP(t *testing.T) {
	inBothApplyModes(t, func(_ *testing.T, h *harness.H, mode ...string) {
		app := func(version string) objects {
			return objects{idle("web"), service("web").Annotations("kdeploy/deploy-method-override=replace-force", "version="+version)}
		}
		isolated(h, "a", app("1"), mode...).Succeeds()
		ip, before := h.Field("Service/a-web", ".spec.clusterIP"), h.Snapshot("")
		isolated(h, "a", app("2"), mode...).Succeeds()
		before.Changed("replaced Service/a-web")
		h.Expect("Service/a-web", ".spec.clusterIP", ip)
	})
}

func TestPodWithADeadAliasFailsTheDeploy(t *testing.T) {
	h := harness.New(t)
	app := func() objects {
		return objects{harness.StatefulSet("worker").Merge("spec: {updateStrategy: {type: OnDelete}}"), service("db"), idle("web")}
	}
	isolated(h, "a", app()).Succeeds()
	h.Await("Pod/a-worker-0", ".status.phase", "Running")
	ip := h.Field("Service/a-db", ".spec.clusterIP")
	h.Kubectl("delete", "service", "a-db").Succeeds()
	h.Create(harness.Service("taken").Merge("spec: {clusterIP: " + ip + "}"))

	isolated(h, "a", app()).Fails("Pod/a-worker-0 was not replaced", "leads to "+ip)
	expectAliases(t, h, templateOf(h, "Deployment/a-web"), "a", "db")
	isolated(h, "a", app()).Fails("Pod/a-worker-0 was not replaced")
	h.Kubectl("delete", "pod", "a-worker-0", "--grace-period=1").Succeeds()
	isolated(h, "a", app()).Succeeds()
}
