package faults_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/kdeploy/kdeploy/test/support/proxy"
)

// generatedSuffix matches the part of a name that differs from one deploy to the next.
var generatedSuffix = regexp.MustCompile(`\b(settings|seed|web|kdeploy-stack)-[-0-9a-z]+`)

// identify says what a request is, in words that are the same in every typical deploy.
// It returns "" for a request about another test's custom kind.
func identify(r proxy.Request) string {
	if strings.HasSuffix(r.Group, ".kdeploy.test") {
		return ""
	}
	if r.Resource == "" {
		return "discover " + strings.ReplaceAll(strings.Trim(r.Path, "/"), "/", " ")
	}
	verb, name := strings.ToLower(r.Method), r.Name
	switch {
	case r.IsWatch():
		verb, name = "watch", r.Query.Get("fieldSelector")+" "+r.Query.Get("labelSelector")
	case r.IsList():
		verb, name = "list", r.Query.Get("fieldSelector")+" "+r.Query.Get("labelSelector")
	case r.Resource == "namespaces":
		name = ""
	case r.Resource == "leases" && r.Method == http.MethodPut:
		verb = leaseWrite(r.Body)
	case r.Method == http.MethodPost:
		name = r.ObjectName()
	}
	if r.IsDryRun() {
		verb = "dry-run " + verb
	}
	words := []string{verb, r.Resource, r.Group, generatedSuffix.ReplaceAllString(name, "$1"), r.Subresource}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// leaseWrite names a write by the state that it stores, so a renewal counts as the write before it.
func leaseWrite(body []byte) string {
	var lease coordinationv1.Lease
	switch {
	case json.Unmarshal(body, &lease) != nil || lease.Spec.HolderIdentity == nil:
		return "unlock"
	case strings.Contains(lease.Annotations["kdeploy/record"], `"unfinished"`):
		return "record"
	}
	return "lock"
}

// target is the nth request of one identity.
type target struct {
	identity string
	nth      int
	write    bool
}

func (t target) String() string { return fmt.Sprintf("%s #%d", t.identity, t.nth) }

// targetsAmong lists the requests of a deploy without faults. Repeats of a write depend on timing, and are left out.
func targetsAmong(requests []proxy.Request) (targets []target) {
	seen := map[string]int{}
	for _, r := range requests {
		identity := identify(r)
		if seen[identity]++; identity != "" && (seen[identity] == 1 || r.Method == http.MethodGet) {
			targets = append(targets, target{identity, seen[identity], r.IsWrite()})
		}
	}
	return targets
}

// injector applies a fault to a target and to the repeats that follow it, a number of times in all.
type injector struct {
	target
	action proxy.Action
	times  int

	mu   sync.Mutex
	seen int
}

func (a *injector) hook(r proxy.Request) proxy.Action {
	if identify(r) != a.identity {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.seen++; a.seen < a.nth || a.seen >= a.nth+a.times {
		return nil
	}
	return a.action
}

func (a *injector) fired() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.seen >= a.nth
}
