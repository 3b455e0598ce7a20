package cluster

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

const (
	// pluginFailurePrefix is client-go's only sign that a credential plugin failed.
	pluginFailurePrefix = "getting credentials: "

	// A plugin that fails this often in a row is not run again for a while.
	pluginTries   = 2
	pluginBackoff = 10 * time.Second
)

// noCredentials is a request that was never sent, because the credential plugin failed.
type noCredentials string

func (n noCredentials) Error() string { return string(n) }

func isPluginFailure(err error) bool {
	_, failed := errors.AsType[noCredentials](err)
	return failed
}

// authenticate returns the transport that adds config's credentials.
func authenticate(config *rest.Config, clock *requestClock) (http.RoundTripper, error) {
	if config.ExecProvider == nil {
		return rest.TransportFor(config)
	}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return gateExit{next} })
	next, err := rest.TransportFor(config)
	return &pluginGate{next: next, clock: clock}, err
}

// pluginGate lets one request at a time ask for credentials. Left alone, client-go runs a failing
// plugin for each request that waits, and each run may be a prompt or a browser window.
type pluginGate struct {
	next  http.RoundTripper
	clock *requestClock

	mutex    sync.Mutex
	failures int
	failure  noCredentials
	failedAt time.Time
}

type gateKey struct{}

// gateHooks let gateExit tell the gate how far a request has come.
type gateHooks struct{ authenticated, rejected func() }

// RoundTrip returns when the request's context ends, even though client-go cannot interrupt a plugin.
func (g *pluginGate) RoundTrip(req *http.Request) (*http.Response, error) {
	type answer struct {
		resp *http.Response
		err  error
	}
	answers := make(chan answer)
	go func() {
		resp, err := g.pass(req)
		select {
		case answers <- answer{resp, err}:
		case <-req.Context().Done():
			if err == nil {
				_ = resp.Body.Close()
			}
		}
	}()
	select {
	case got := <-answers:
		return got.resp, got.err
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

func (g *pluginGate) pass(req *http.Request) (*http.Response, error) {
	resume := g.clock.pause()
	defer func() { resume() }()
	g.mutex.Lock()
	leave := sync.OnceFunc(g.mutex.Unlock)
	defer leave()
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	if g.failures >= pluginTries && time.Since(g.failedAt) < pluginBackoff {
		return nil, g.failure
	}
	passed := false
	resp, err := g.next.RoundTrip(req.WithContext(context.WithValue(req.Context(), gateKey{}, gateHooks{
		authenticated: func() {
			g.failures, passed = 0, true
			leave()
			resume()
		},
		rejected: func() { resume = g.clock.pause() }, // client-go runs the plugin again before it returns a 401
	})))
	if passed || err == nil || !strings.HasPrefix(err.Error(), pluginFailurePrefix) {
		return resp, err
	}
	cause := strings.TrimPrefix(err.Error(), pluginFailurePrefix)
	if strings.HasPrefix(cause, "decoding stdout") {
		cause = "what it printed is not an ExecCredential" // the rest would quote a token
	}
	g.failures, g.failure, g.failedAt = g.failures+1, noCredentials(cause), time.Now()
	return nil, g.failure
}

// gateExit lies beneath authentication, so a request that reaches it has its credentials.
type gateExit struct{ next http.RoundTripper }

func (e gateExit) RoundTrip(req *http.Request) (*http.Response, error) {
	hooks, gated := req.Context().Value(gateKey{}).(gateHooks)
	if !gated {
		return e.next.RoundTrip(req)
	}
	hooks.authenticated()
	// The lock may have lapsed while the plugin ran.
	if err := askGuard(req); err != nil {
		return nil, err
	}
	resp, err := e.next.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusUnauthorized {
		hooks.rejected()
	}
	return resp, err
}
