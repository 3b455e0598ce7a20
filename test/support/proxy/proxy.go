// Package proxy stands between a client and the API server, to record requests and inject faults.
package proxy

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Hook chooses what happens to a request; nil passes it on. It runs before anything is forwarded,
// on that request's goroutine, so it may change the cluster but must not call t.Fatal. Close
// waits for it: to hold a request for long, return Block.
type Hook func(Request) Action

// When is a hook that gives the requests that match an action, and passes the others on.
func When(matches func(Request) bool, action Action) Hook {
	return func(r Request) Action {
		if matches(r) {
			return action
		}
		return nil
	}
}

// Proxy is a TLS and HTTP/2 server on loopback that forwards to one API server.
type Proxy struct {
	server     *httptest.Server
	kubeconfig *clientcmdapi.Config
	upstream   *url.URL
	// A token passes through in its header. A client certificate cannot, so we present it again.
	anonymous, withCertificate http.RoundTripper

	mu       sync.Mutex
	hook     Hook
	requests []*Request
	streams  map[*exchange]context.CancelFunc
}

type connectionKey struct{}

// Start proxies the current context of the kubeconfig at the given path. The hook may be nil.
func Start(kubeconfig string, hook Hook) (*Proxy, error) {
	p := &Proxy{hook: hook, streams: map[*exchange]context.CancelFunc{}}
	var err error
	if p.kubeconfig, p.upstream, err = load(kubeconfig); err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*p.kubeconfig, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	bare := rest.AnonymousClientConfig(config)
	if p.anonymous, err = rest.TransportFor(bare); err != nil {
		return nil, err
	}
	bare = rest.CopyConfig(bare)
	bare.CertData, bare.KeyData = config.CertData, config.KeyData
	if p.withCertificate, err = rest.TransportFor(bare); err != nil {
		return nil, err
	}

	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2 = true
	p.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	p.server.Config.ConnContext = func(ctx context.Context, connection net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, connection)
	}
	p.server.StartTLS()
	return p, nil
}

// load reads a kubeconfig's current context, with the files that it names, and its server's address.
func load(path string) (*clientcmdapi.Config, *url.URL, error) {
	config, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, nil, err
	}
	if err := clientcmdapi.MinifyConfig(config); err != nil {
		return nil, nil, err
	}
	if err := clientcmdapi.FlattenConfig(config); err != nil {
		return nil, nil, err
	}
	server, err := url.Parse(clusterOf(config).Server)
	return config, server, err
}

func clusterOf(config *clientcmdapi.Config) *clientcmdapi.Cluster {
	return config.Clusters[config.Contexts[config.CurrentContext].Cluster]
}

// Kubeconfig is the original's context and credentials, leading to the proxy.
func (p *Proxy) Kubeconfig() *clientcmdapi.Config {
	config := p.kubeconfig.DeepCopy()
	*clusterOf(config) = clientcmdapi.Cluster{
		Server:                   p.server.URL,
		CertificateAuthorityData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw}),
	}
	return config
}

// Close drops every connection, and waits for the hooks that are running.
func (p *Proxy) Close() {
	_ = p.server.Config.Close()
	p.server.Close()
}

// SetHook replaces the hook for the requests to come.
func (p *Proxy) SetHook(hook Hook) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hook = hook
}

// Requests lists, in order of arrival, the requests that pass every filter, such as Request.IsWrite.
func (p *Proxy) Requests(filters ...func(Request) bool) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	var matches []Request
	for _, request := range p.requests {
		if !slices.ContainsFunc(filters, func(passes func(Request) bool) bool { return !passes(*request) }) {
			matches = append(matches, *request)
		}
	}
	return matches
}

// ExpectNone expects no request to match. It also fails if there were none at all, since the
// program then did not go through this proxy.
func (p *Proxy) ExpectNone(t testing.TB, what string, matches func(Request) bool) {
	t.Helper()
	if len(p.Requests()) == 0 {
		t.Fatalf("no request came through the proxy, so it cannot show that there were no %s", what)
	}
	if found := p.Requests(matches); len(found) > 0 {
		t.Errorf("there should be no %s, but there are %v", what, found)
	}
}

// Forget empties the record, so that the next request is number 1.
func (p *Proxy) Forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = nil
}

// CutStreams breaks off the open watches and followed logs, and returns how many there were.
func (p *Proxy) CutStreams() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	cut := len(p.streams)
	for _, cancel := range p.streams {
		cancel()
	}
	clear(p.streams)
	return cut
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	request, err := readRequest(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	x := &exchange{proxy: p, record: &request, w: w, r: r.WithContext(ctx)}

	p.mu.Lock()
	request.Number = len(p.requests) + 1
	p.requests = append(p.requests, &request)
	if request.IsStream() {
		p.streams[x] = cancel
	}
	hook := p.hook
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.streams, x)
	}()

	var action Action
	if hook != nil {
		action = hook(request)
	}
	if action == nil {
		action = Pass()
	}
	action(x)
}
