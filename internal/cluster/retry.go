package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
)

// defaultPatience is how long one try may go unanswered, unless --request-timeout says otherwise.
const defaultPatience = 30 * time.Second

// How many tries each kind of trouble gets. Pauses double from firstPause up to longestPause.
const (
	triesWhenThrottled   = 20
	triesWhenUnavailable = 12 // about 15 seconds: enough for an API server to restart
	triesOnServerError   = 4  // a 500 is as often the request's fault as the server's
	triesWhenHopeless    = 2  // silence, rejected credentials, or a server that was never reached

	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
)

var errSilence = errors.New("the server did not answer")

type impatientKey struct{}

// Impatient marks requests that kdeploy can do without, so that a dead API does not hold it up.
func Impatient(ctx context.Context) context.Context {
	return context.WithValue(ctx, impatientKey{}, true)
}

// retrier repeats requests that fail for passing reasons. It wraps authentication, so a retry
// after a 401 carries the credential that a plugin has just refreshed.
type retrier struct {
	next     http.RoundTripper
	patience time.Duration
	warn     func(string)
	trace    func(Exchange)
	reached  atomic.Bool
}

func (r *retrier) RoundTrip(req *http.Request) (*http.Response, error) {
	pause := firstPause
	for try := 1; ; try++ {
		resp, err := r.try(req)
		if try >= r.triesFor(req, resp, err) || req.Context().Err() != nil {
			return r.final(req, resp, err)
		}
		delay := wait.Jitter(pause, 0.2)
		if resp != nil {
			if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
				delay = max(delay, time.Duration(seconds)*time.Second)
			}
			_ = resp.Body.Close()
		}
		if err := Sleep(req.Context(), delay); err != nil {
			return nil, err
		}
		pause = min(2*pause, longestPause)
	}
}

func (r *retrier) triesFor(req *http.Request, resp *http.Response, err error) int {
	unavailable := triesWhenUnavailable
	if req.Context().Value(impatientKey{}) != nil {
		unavailable = triesOnServerError
	}
	if err != nil {
		if errors.Is(err, errSilence) || !r.reached.Load() {
			return triesWhenHopeless
		}
		return unavailable
	}
	switch resp.StatusCode {
	case http.StatusTooManyRequests:
		return triesWhenThrottled
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return unavailable
	case http.StatusInternalServerError:
		return triesOnServerError
	case http.StatusUnauthorized:
		return triesWhenHopeless
	}
	return 1
}

func (r *retrier) final(req *http.Request, resp *http.Response, err error) (*http.Response, error) {
	if err != nil {
		// Flattened, or client-go would see a reset connection and start its own ten retries.
		if req.Context().Err() == nil {
			err = unreachable(strings.NewReplacer("connection reset by peer", "connection reset", "http2: ", "").Replace(err.Error()))
		}
		return nil, err
	}
	resp.Header.Del("Retry-After") // likewise
	// Warnings about reads concern the kinds that prune looks through, not the user's manifests.
	if req.Method != http.MethodGet && r.warn != nil {
		warnings, _ := utilnet.ParseWarningHeaders(resp.Header.Values("Warning"))
		for _, warning := range warnings {
			r.warn("the server warns: " + warning.Text)
		}
	}
	return resp, nil
}

// try sends the request once. It reads the whole answer, so that a cut body is retried too;
// a stream is timed only until its headers arrive.
func (r *retrier) try(req *http.Request) (resp *http.Response, err error) {
	if r.trace != nil {
		defer func(start time.Time) {
			answer := fmt.Sprint(err)
			if err == nil {
				answer = resp.Status
			}
			r.trace(Exchange{Method: req.Method, URL: req.URL.RequestURI(), Answer: answer, Took: time.Since(start)})
		}(time.Now())
	}
	ctx, cancel := context.WithCancelCause(req.Context())
	timer := time.AfterFunc(r.patience, func() { cancel(errSilence) })
	defer timer.Stop()

	resp, err = r.send(req.Clone(ctx))
	if err == nil && isStream(req) && resp.StatusCode == http.StatusOK {
		resp.Body = cancelOnClose{resp.Body, cancel}
		return resp, nil
	}
	defer cancel(nil)
	if err == nil {
		var body []byte
		body, err = io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		resp.Body = io.NopCloser(bytes.NewReader(body))
	}
	switch {
	case err == nil:
		return resp, nil
	case errors.Is(context.Cause(ctx), errSilence):
		return nil, fmt.Errorf("%w within %s", errSilence, r.patience)
	}
	return nil, err
}

func (r *retrier) send(req *http.Request) (resp *http.Response, err error) {
	if req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	if resp, err = r.next.RoundTrip(req); err == nil {
		r.reached.Store(true)
	}
	return resp, err
}

func isStream(req *http.Request) bool {
	query := req.URL.Query()
	return query.Get("watch") == "true" || query.Get("follow") == "true"
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (c cancelOnClose) Close() error {
	defer c.cancel(nil)
	return c.ReadCloser.Close()
}

// unreachable is a request that got no answer at all.
type unreachable string

func (u unreachable) Error() string { return string(u) }

// Sleep waits for d, or returns ctx's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
