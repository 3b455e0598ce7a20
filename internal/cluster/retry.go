package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
)

// defaultTimeout is how long one try may go unanswered, unless --request-timeout says otherwise.
const defaultTimeout = 30 * time.Second

// retrier repeats requests that fail for temporary reasons. It wraps authentication, so a retry
// after a 401 carries the credential that a plugin has just refreshed.
type retrier struct {
	next    http.RoundTripper
	clock   *requestClock
	timeout time.Duration
	warn    func(string)
	trace   func(Exchange)
	sleep   func(context.Context, time.Duration) error
	reached atomic.Bool
	// serverAhead is how far the server's clock is ahead of ours, in nanoseconds.
	serverAhead atomic.Int64
}

func (r *retrier) RoundTrip(req *http.Request) (*http.Response, error) {
	pause := firstPause
	// Counted apart, so that a run of 429s does not use up the retry that a stale token needs.
	counts := map[failure]int{}
	for {
		if err := askGuard(req); err != nil {
			return nil, err
		}
		resp, err := r.try(req)
		failed := failureOf(resp, err, r.reached.Load())
		counts[failed]++
		asked := retryAfter(resp, time.Now())
		if counts[failed] >= failed.tries(req.Context()) || asked > longestWait(req.Context()) || req.Context().Err() != nil {
			return r.final(req, resp, err)
		}
		if asked >= noticeableWait && r.warn != nil {
			r.warn(fmt.Sprintf("the server is busy, and asks for a wait of %s before the next try", asked.Round(time.Second)))
		}
		if resp != nil {
			_ = resp.Body.Close()
		}
		if err := r.sleep(req.Context(), max(asked, wait.Jitter(pause, 0.2))); err != nil {
			return nil, err
		}
		pause = min(2*pause, longestPause)
	}
}

// hideRetryPhrases hides the phrases at which client-go would start ten retries of its own.
var hideRetryPhrases = strings.NewReplacer(
	"connection reset by peer", "connection reset", "use of closed network connection", "connection closed", "http2: ", "")

func (r *retrier) final(req *http.Request, resp *http.Response, err error) (*http.Response, error) {
	switch {
	case err == nil:
	case req.Context().Err() != nil:
		return nil, req.Context().Err()
	case isPluginFailure(err):
		return nil, err
	default:
		return nil, unreachable(hideRetryPhrases.Replace(err.Error()))
	}
	if limit := unusedKindTimer(req.Context()); limit != nil && resp.StatusCode == http.StatusOK {
		limit.restart() // a long list that keeps coming is not a broken one
	}
	resp.Header.Del("Retry-After") // or client-go would retry some more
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
	timer := r.clock.afterFunc(r.timeout, func() { cancel(errNoAnswer) })
	defer timer.stop()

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
	case errors.Is(context.Cause(ctx), errNoAnswer):
		return nil, fmt.Errorf("%w within %s", errNoAnswer, r.timeout)
	}
	return nil, err
}

func (r *retrier) send(req *http.Request) (resp *http.Response, err error) {
	if req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	sent := time.Now()
	if resp, err = r.next.RoundTrip(req); err == nil {
		r.reached.Store(true)
		r.serverAhead.Store(int64(serverAhead(resp, sent, time.Now())))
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
