package rollout_test

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

const probed = "unready; ready"

func deletesPod(r proxy.Request) bool { return r.Method == http.MethodDelete && r.Resource == "pods" }

func TestBrokenStatefulSetIsMendedByDeployingTheFix(t *testing.T) {
	t.Parallel()
	for name, broken := range map[string]*harness.Manifest{
		"crash loop":    harness.StatefulSet("db").Does(alwaysCrashes),
		"missing image": harness.StatefulSet("db").Image(harness.MissingImage),
		"unschedulable": unschedulable(harness.StatefulSet("db")),
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			write(h, broken)
			deploy(h, "--no-verify-result").Succeeds()
			awaitPod(h, "app=db", ".metadata.name", "db-0")
			write(h, harness.StatefulSet("db").Does(probed))
			deploy(h).Succeeds("warning: StatefulSet/db: deleted Pod/db-0")
			h.Expect("StatefulSet/db", ".status.readyReplicas", "1")
		})
	}
}

func TestOnlyTheBlockingPodOfAStatefulSetIsDeleted(t *testing.T) {
	h := harness.New(t)
	db := func(script string) *harness.Manifest { return harness.StatefulSet("db").Replicas(2).Does(script) }
	write(h, db(probed))
	deploy(h).Succeeds()
	healthy := uid(h, "Pod/db-0")
	write(h, db(alwaysCrashes))
	deploy(h).Fails()

	write(h, db("unready; exit 4"))
	expect(t, deploy(h).Fails("deleted Pod/db-1"), "StatefulSet/db", result.Failed, "exit code 4")
	write(h, db(probed))
	deploy(h).Succeeds("deleted Pod/db-1")
	h.Expect("Pod/db-0", ".metadata.uid", healthy)
}

func TestBlockingPodStaysIfItMayNotBeDeleted(t *testing.T) {
	h := harness.New(t)
	write(h, harness.StatefulSet("db").Does(alwaysCrashes))
	deploy(h).Fails()
	old := uid(h, "Pod/db-0")
	write(h, harness.StatefulSet("db").Does(probed).Annotations("kdeploy/restart=true"))
	denied, _ := h.WithProxy(proxy.When(deletesPod, proxy.Status(http.StatusForbidden)))
	expect(t, deploy(denied).Fails(), "StatefulSet/db", result.Failed, "blocks the rollout", "kubectl delete pod db-0")
	h.Run("restart", "--statefulsets", "db").Fails("does not hold the stack's lock")
	h.Run("status", "-l", selector, "--wait", "--global-timeout", "8s").TimesOut()
	h.Expect("Pod/db-0", ".metadata.uid", old)

	h.Run("restart", "-l", selector).Succeeds("deleted Pod/db-0")
}

func TestOldPodThatIsStartingIsNotDeleted(t *testing.T) {
	h := harness.New(t)
	write(h, harness.StatefulSet("db").Does(readyOnRelease).Pod(func(spec *corev1.PodSpec) {
		spec.Containers[0].ReadinessProbe.InitialDelaySeconds = 600
	}))
	deploy(h, "--no-verify-result").Succeeds()
	old := uid(h, awaitPod(h, "app=db", ".status.phase", "Running"))
	write(h, harness.StatefulSet("db").Does(probed).Annotations("kdeploy/timeout-override=10s"))
	expect(t, deploy(h).TimesOut(), "StatefulSet/db", result.TimedOut, "earlier revision")
	h.Expect("Pod/db-0", ".metadata.uid", old)
}

func TestOnlyItsOwnStackDeletesAPodOfASharedStatefulSet(t *testing.T) {
	h := harness.New(t)
	deployAs := func(branch, script string) *harness.Output {
		h.Write("db.yaml", harness.StatefulSet("db").Does(script).Annotations("kdeploy/lifecycle=shared"))
		return h.Run("deploy", "-f", "db.yaml", "-l", "branch="+branch, "--isolate")
	}
	deployAs("a", alwaysCrashes).Fails("crash loop")
	old := uid(h, "Pod/db-0")
	deployAs("b", probed).Fails("kubectl delete pod db-0")
	h.Expect("Pod/db-0", ".metadata.uid", old)
	deployAs("a", probed).Succeeds("deleted Pod/db-0")
}
