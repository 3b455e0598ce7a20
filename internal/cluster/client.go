// Package cluster connects to an API server, discovers its kinds, and reads and writes its objects.
// Every request is retried here, so each write that kdeploy makes must be safe to send twice.
package cluster

import (
	"fmt"
	"hash/maphash"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/kdeploy/kdeploy/internal/redact"
)

const mostRedirects = 10

// Client is one connection to a cluster.
type Client struct {
	Namespace string
	Context   string // the kubeconfig context, if there is one
	// Concurrency is how many objects a command works on at once.
	Concurrency int
	Dynamic     dynamic.Interface
	Metadata    metadata.Interface
	Core        corev1client.CoreV1Interface

	config    *rest.Config
	http      *http.Client
	transport *retrier
	rest      *rest.RESTClient
	discovery *discovery.DiscoveryClient
	cacheDir  string
	warn      func(message string)
	redactor  *redact.Redactor
	kinds     *kindMemory
	repeated  *repeatedValues
	schemas   *sync.Map    // from an API group and version to a func that returns its schemas
	secrets   *sync.Map    // from a Secret's namespace and name to its metadata as first read
	wholeOnly *atomic.Bool // requests for metadata only are refused
}

// Options say how to connect.
type Options struct {
	Config      *rest.Config
	Namespace   string
	Context     string
	Concurrency int
	CacheDir    string               // for discovery; "" caches nothing
	Warn        func(message string) // is called with the server's warnings about writes, and of what could not be read; may be nil
	Trace       func(Exchange)       // is called with every request; may be nil
	// Redactor is given every Secret that the client reads, before anything can quote it. It may be nil.
	Redactor *redact.Redactor
}

// Exchange describes a request and its answer, without their bodies.
type Exchange struct {
	Method, URL, Answer string
	Took                time.Duration
}

// Connect prepares a client. It makes no request.
func Connect(opts Options) (*Client, error) {
	config := dynamic.ConfigFor(opts.Config)
	timeout := config.Timeout
	if timeout == 0 {
		timeout = defaultTimeout
	}
	config.Timeout = 0 // it would cut watches short; the transport times each try instead
	config.QPS = -1    // the server's flow control is the only throttle
	config.WarningHandler = rest.NoWarnings{}

	clock := &requestClock{}
	authenticated, err := authenticate(config, clock)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig's credentials cannot be used: %w", err)
	}
	if opts.Warn == nil {
		opts.Warn = func(string) {}
	}
	c := &Client{
		Namespace: opts.Namespace, Context: opts.Context, Concurrency: opts.Concurrency,
		config: config, cacheDir: opts.CacheDir, warn: opts.Warn, redactor: opts.Redactor, kinds: &kindMemory{}, schemas: &sync.Map{}, wholeOnly: &atomic.Bool{},
		repeated:  &repeatedValues{seed: maphash.MakeSeed()},
		secrets:   &sync.Map{},
		transport: &retrier{next: newSharedDial(authenticated), clock: clock, timeout: timeout, warn: opts.Warn, trace: opts.Trace, sleep: Sleep},
	}
	c.http = &http.Client{Transport: c.transport, CheckRedirect: followReadsOnly}
	if c.rest, err = rest.UnversionedRESTClientForConfigAndClient(config, c.http); err != nil {
		return nil, err
	}
	c.Dynamic = dynamic.New(c.rest)
	if c.Metadata, err = metadata.NewForConfigAndClient(config, c.http); err != nil {
		return nil, err
	}
	typed := rest.CopyConfig(config)
	typed.ContentConfig = rest.ContentConfig{}
	if c.Core, err = corev1client.NewForConfigAndClient(typed, c.http); err != nil {
		return nil, err
	}
	if c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(typed, c.http); err != nil {
		return nil, err
	}
	return c, nil
}

// followReadsOnly keeps a redirected write from turning into a GET, whose success would pass for the write's.
func followReadsOnly(_ *http.Request, via []*http.Request) error {
	if via[0].Method != http.MethodGet || len(via) >= mostRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// In returns the same connection, aimed at another namespace.
func (c *Client) In(namespace string) *Client {
	other := *c
	other.Namespace = namespace
	return &other
}

// RESTFor returns a client for one kind's API group, in the form that kubectl's code takes.
func (c *Client) RESTFor(kind Kind) (*rest.RESTClient, error) {
	config := rest.CopyConfig(c.config)
	config.APIPath = apiPath(kind.Group)
	config.GroupVersion = new(kind.GroupVersion())
	return rest.RESTClientForConfigAndClient(config, c.http)
}

func apiPath(group string) string {
	if group == "" {
		return "/api"
	}
	return "/apis"
}
