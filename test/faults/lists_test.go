package faults_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func firstTime(matches func(proxy.Request) bool) func(proxy.Request) bool {
	var once sync.Once
	return func(r proxy.Request) (first bool) {
		if matches(r) {
			once.Do(func() { first = true })
		}
		return first
	}
}

func listOf(resource string) func(proxy.Request) bool {
	return func(r proxy.Request) bool { return r.IsList() && r.Resource == resource }
}

// inPages has a resource's lists come one object at a time, and does later to each page but the first.
func inPages(resource string, later proxy.Action) proxy.Hook {
	return func(r proxy.Request) proxy.Action {
		switch {
		case !listOf(resource)(r) || !r.Query.Has("limit"):
			return nil
		case r.Query.Has("continue"):
			return later
		}
		return proxy.Param("limit", "1")
	}
}

// commandsThatList would each act on, or report, the absence of our stack's objects.
var commandsThatList = [][]string{
	{"deploy", "-f", "app", "-l", ours},
	{"destroy", "-l", ours, "--yes"},
	{"gc", "--key", "branch", "--keep-from", "keep.txt", "--yes"},
	{"list"},
	{"status", "-l", ours},
}

func TestBrokenListIsNeverAnEmptyOne(t *testing.T) {
	failing, noRoute := proxy.Status(http.StatusInternalServerError), proxy.Respond(http.StatusNotFound, `{"message": "no route"}`)
	for name, c := range map[string]struct {
		hook proxy.Hook
		says string
	}{
		"it fails":                {proxy.When(listOf("secrets"), failing), "secrets"},
		"its second page fails":   {inPages("secrets", failing), "secrets"},
		"it is not a list":        {proxy.When(listOf("secrets"), proxy.Respond(http.StatusOK, `{"apiVersion": "v1", "kind": "Greeting"}`)), "secrets"},
		"a gateway has no route":  {proxy.When(listOf("secrets"), noRoute), "secrets"},
		"Leases have no route":    {proxy.When(func(r proxy.Request) bool { return r.Resource == "leases" }, noRoute), "leases"},
		"discovery fails":         {proxy.When(func(r proxy.Request) bool { return r.Path == "/apis" }, failing), "cannot learn the kinds"},
		"the core group is a 404": {proxy.When(func(r proxy.Request) bool { return r.Path == "/api" }, noRoute), "API group core"},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			h.Write("app/more.yaml", harness.Secret("older", "v=1").Labels(ours))
			prepareChange(h)
			h.Remove("app/more.yaml")
			h.WriteText("keep.txt", "main\n")
			before := readState(h, "ConfigMap", "Secret")
			check.Equal(t, "the number of objects to protect", len(before), 3)
			faulty, _ := h.WithProxy(c.hook)
			for _, command := range commandsThatList {
				out := faulty.Run(command[0], append(slices.Clone(command[1:]), "-o", "json")...).Fails().Matches("(?i)" + c.says)
				expectClearFailure(t, out)
			}
			expectUntouched(t, before, readState(h, "ConfigMap", "Secret"), everything)
			if leases := h.Names("Lease", ""); len(leases) != 1 || locked(h) {
				t.Fatalf("the Leases are %v, want the stack's, unlocked", leases)
			}
		})
	}
}

func TestListIsReadInFull(t *testing.T) {
	for name, hook := range map[string]proxy.Hook{
		"in pages":                        inPages("configmaps", proxy.Param("limit", "1")),
		"when its continue token expires": inPages("configmaps", proxy.Fail(apierrors.NewResourceExpired("the continue token is too old"))),
		"when it is cut short":            proxy.When(firstTime(listOf("configmaps")), proxy.Truncate()),
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			h.Write("app/old.yaml", harness.ConfigMap("a").Labels(ours), harness.ConfigMap("z").Labels(ours))
			h.Write("app/kept.yaml", harness.ConfigMap("m").Labels(ours), harness.ConfigMap("n").Labels(ours))
			h.Run("deploy", deployArgs()...).Succeeds()
			h.Remove("app/old.yaml")

			faulty, p := h.WithProxy(hook)
			faulty.Run("deploy", deployArgs("-o", "json")...).Succeeds().
				Did(result.Pruned, "ConfigMap/a", "ConfigMap/z").Did(result.Unchanged, "ConfigMap/m", "ConfigMap/n")
			if len(p.Requests(listOf("configmaps"))) < 2 {
				t.Fatal("the list came in one piece")
			}
			h.Absent("ConfigMap/a", "ConfigMap/z")
			faulty.Run("destroy", "-l", ours, "--yes", "-o", "json").Succeeds().Did(result.Pruned, "ConfigMap/m", "ConfigMap/n")
			h.Absent("ConfigMap/m", "ConfigMap/n")
		})
	}
}

func TestUnreadablePVCsStopAPrune(t *testing.T) {
	h := harness.New(t)
	prepareChange(h)
	allPVCs := func(r proxy.Request) bool {
		return listOf("persistentvolumeclaims")(r) && !r.Query.Has("labelSelector")
	}
	faulty, _ := h.WithProxy(proxy.When(allPVCs, proxy.Status(http.StatusInternalServerError)))
	faulty.Run("deploy", deployArgs()...).Fails("cannot list persistentvolumeclaims")
	faulty.Run("destroy", "-l", ours, "--yes").Fails("cannot list persistentvolumeclaims")
	expectChangeNotMade(h)
}

func TestDeletionThatNeverArrivedIsNotReportedAsDone(t *testing.T) {
	h := harness.New(t)
	prepareChange(h)
	deletion := func(r proxy.Request) bool { return r.Method == http.MethodDelete }
	faulty, _ := h.WithProxy(proxy.When(deletion, proxy.Respond(http.StatusNotFound, `{"message": "no route"}`)))
	faulty.Run("deploy", deployArgs("-o", "json")...).Fails("Secret/old", "cannot delete it").Did(result.Pruned)
	h.Present("Secret/old")
}

// Only the least wait is checked, which no load on the machine can shorten.
func TestRetryAfterIsObeyed(t *testing.T) {
	h := harness.New(t)
	prepareChange(h)
	var mu sync.Mutex
	arrivals := map[string][]time.Time{}
	faulty, _ := h.WithProxy(func(r proxy.Request) proxy.Action {
		if (!listOf("secrets")(r) || !r.Query.Has("labelSelector")) && !r.IsStackWrite() {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		if arrivals[r.String()] = append(arrivals[r.String()], time.Now()); len(arrivals[r.String()]) > 1 {
			return nil
		}
		return proxy.RetryAfter(http.StatusTooManyRequests, 2)
	})
	faulty.Run("deploy", deployArgs()...).Succeeds()
	expectChangeMade(h)

	mu.Lock()
	defer mu.Unlock()
	if len(arrivals) != 3 {
		t.Fatalf("throttled %v, want a list, a patch and a deletion", arrivals)
	}
	for request, times := range arrivals {
		if len(times) < 2 || times[1].Sub(times[0]) < 2*time.Second {
			t.Errorf("%s came at %v, want its second try 2s after its first", request, times)
		}
	}
}

func TestDeadKindThatNoStackUsesIsTriedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		action proxy.Action
		tries  int
	}{
		"it hangs":                 {proxy.Hang(), 1},
		"it asks for a short wait": {proxy.RetryAfter(http.StatusTooManyRequests, 1), 3},
		"it asks for a long wait":  {proxy.RetryAfter(http.StatusTooManyRequests, 30), 1},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			widgets := h.InstallCRD("Widget")
			prepareChange(h)
			h.WriteText("keep.txt", "main\n")
			dead := func(r proxy.Request) bool { return r.Group == widgets.Group }
			for _, i := range []int{0, 3, 4, 2, 1} { // those that remove the stack come last
				command := commandsThatList[i]
				faulty, p := h.WithProxy(proxy.When(dead, c.action))
				faulty.Run(command[0], command[1:]...).Succeeds("warning: skipped " + widgets.Name())
				if tries := len(p.Requests(dead)); tries > c.tries {
					t.Errorf("%s asked %d times, want at most %d", command[0], tries, c.tries)
				}
			}
			h.Absent("ConfigMap/kept", "Secret/old")
		})
	}
}

func TestProxyThatRefusesMetadataOnly(t *testing.T) {
	forMetadata := func(r proxy.Request) bool { return strings.Contains(r.Accept, "PartialObjectMetadata") }
	for name, hook := range map[string]proxy.Hook{
		"as an error":     proxy.When(forMetadata, proxy.Status(http.StatusInternalServerError)),
		"as forbidden":    proxy.When(forMetadata, proxy.Status(http.StatusForbidden)),
		"as unacceptable": proxy.When(forMetadata, proxy.Status(http.StatusNotAcceptable)),
		"in watches":      proxy.When(func(r proxy.Request) bool { return forMetadata(r) && r.IsWatch() }, proxy.Status(http.StatusBadRequest)),
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			prepareChange(h)
			h.Write("app/widget.yaml", h.InstallCRD("Widget").Instance("one").Labels(ours))
			faulty, p := h.WithProxy(hook)
			faulty.Run("deploy", deployArgs()...).Succeeds().Lacks("may not")
			expectChangeMade(h)
			faulty.Run("status", "-l", ours).Succeeds("Widget/one")

			h.Patch("ConfigMap/kept", "metadata: {finalizers: [example.com/hold]}")
			earlier := len(p.Requests(always))
			destroy := faulty.Start("destroy", "-l", ours, "--yes")
			h.Eventually("a watch of whole objects", func() bool {
				return len(p.Requests(func(r proxy.Request) bool {
					return r.Number > earlier && r.IsWatch() && r.Resource == "configmaps" && !forMetadata(r)
				})) > 0
			})
			h.Patch("ConfigMap/kept", "metadata: {finalizers: null}")
			destroy.Wait().Succeeds()
			h.Absent("ConfigMap/kept")
		})
	}
}
