package cluster

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

const aSecret = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}`

// scripted is a local server, and a client of it whose pauses take no time.
type scripted struct {
	*Client
	mu       sync.Mutex
	bodies   []string
	pauses   []time.Duration
	warnings []string
}

// serve answers each request with the next handler, and repeats the last.
func serve(t *testing.T, handlers ...http.HandlerFunc) *scripted {
	t.Helper()
	s := &scripted{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		handler := handlers[min(len(s.bodies), len(handlers)-1)]
		s.bodies = append(s.bodies, string(body))
		s.mu.Unlock()
		handler(w, r)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)

	var err error
	s.Client, err = Connect(Options{
		Config:    &rest.Config{Host: server.URL, Transport: server.Client().Transport},
		Namespace: "ns",
		CacheDir:  t.TempDir(),
		Warn:      func(message string) { s.warnings = append(s.warnings, message) },
	})
	if err != nil {
		t.Fatal(err)
	}
	s.retrier().sleep = func(ctx context.Context, pause time.Duration) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pauses = append(s.pauses, pause)
		return ctx.Err()
	}
	return s
}

func (s *scripted) retrier() *retrier { return s.http.Transport.(*retrier) }

// requests holds the body of each request so far.
func (s *scripted) requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.bodies)
}

// answer takes headers as "Name: value".
func answer(code int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Set(name, value)
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func breakOff(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func breakOffInBody(w http.ResponseWriter, r *http.Request) {
	answer(http.StatusOK, aSecret[:20])(w, r)
	w.(http.Flusher).Flush()
	breakOff(w, r)
}

func neverAnswer(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("the error is %v, want one with %q", err, text)
	}
}
