package cluster

import (
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
)

// sharedDial holds requests back until the first has its connection, which they then share.
// Left alone, each of the requests that start together would make a TLS handshake of its own.
type sharedDial struct {
	next    http.RoundTripper
	begun   atomic.Bool
	dialled chan struct{}
}

func newSharedDial(next http.RoundTripper) *sharedDial {
	return &sharedDial{next: next, dialled: make(chan struct{})}
}

func (s *sharedDial) RoundTrip(req *http.Request) (*http.Response, error) {
	if s.begun.CompareAndSwap(false, true) {
		release := sync.OnceFunc(func() { close(s.dialled) })
		defer release()
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { release() }}
		return s.next.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	}
	select {
	case <-s.dialled:
		return s.next.RoundTrip(req)
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}
