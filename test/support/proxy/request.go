package proxy

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
)

// Request is one request to the API server.
type Request struct {
	Number int // from 1, in order of arrival
	Method string
	Path   string
	Query  url.Values
	Accept string
	Body   []byte
	Status int // of the answer; 0 while there is none

	// The parts of Path. Resource, a plural such as "pods", is empty for discovery.
	Group, Namespace, Resource, Name, Subresource string
}

func readRequest(r *http.Request) (Request, error) {
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	// All proxies share a connection, which the API server closes after any test's bad token.
	// GetBody lets the transport send a write again on a new one.
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request := Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), Accept: r.Header.Get("Accept"), Body: body}

	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		parts = parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		request.Group, parts = parts[1], parts[3:]
	default:
		return request, err
	}
	if parts[0] == "namespaces" && len(parts) > 2 {
		request.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	request.Resource, request.Name, request.Subresource = parts[0], parts[1], parts[2]
	return request, err
}

func (r Request) String() string {
	return strings.TrimSuffix(r.Method+" "+r.Path+"?"+r.Query.Encode(), "?")
}

// IsDryRun reports whether the server is asked not to keep the change.
func (r Request) IsDryRun() bool {
	if r.Method != http.MethodDelete || len(r.Body) == 0 {
		return r.Query.Has("dryRun")
	}
	var options metav1.DeleteOptions
	_, _, err := scheme.Codecs.UniversalDeserializer().Decode(r.Body, nil, &options)
	return err == nil && len(options.DryRun) > 0
}

// IsWrite reports whether the request would change the cluster. Dry runs and access reviews do not.
func (r Request) IsWrite() bool {
	review := r.Group == "authorization.k8s.io" || r.Group == "authentication.k8s.io"
	return r.Method != http.MethodGet && !review && !r.IsDryRun()
}

// IsStackWrite reports whether the request is a write to anything but a Lease, which holds the lock.
func (r Request) IsStackWrite() bool { return r.IsWrite() && r.Resource != "leases" }

// ObjectName is Name or, for an object that is being created, the name in the body.
func (r Request) ObjectName() string {
	var object metav1.PartialObjectMetadata
	if r.Name == "" && json.Unmarshal(r.Body, &object) == nil {
		return object.Name
	}
	return r.Name
}

// IsWatch reports whether the request is a watch.
func (r Request) IsWatch() bool { return r.Query.Get("watch") == "true" || r.Query.Get("watch") == "1" }

// IsList reports whether the request reads a collection, or a page of one.
func (r Request) IsList() bool {
	return r.Method == http.MethodGet && r.Resource != "" && r.Name == "" && !r.IsWatch()
}

// IsStream reports whether the answer stays open: a watch or a followed log.
func (r Request) IsStream() bool { return r.IsWatch() || r.Query.Get("follow") == "true" }
