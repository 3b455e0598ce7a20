package cluster

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// withSlowPlugin is a client whose plugin takes 65 seconds before each request, as client-go would run it.
func withSlowPlugin(server roundTripFunc) *Client {
	clock := &requestClock{}
	gate := &pluginGate{clock: clock, next: roundTripFunc(func(req *http.Request) (*http.Response, error) {
		time.Sleep(65 * time.Second) // of the test's own clock
		return gateExit{server}.RoundTrip(req)
	})}
	return &Client{transport: &retrier{next: gate, clock: clock, timeout: defaultTimeout, sleep: Sleep}}
}

func TestPluginTimeCountsAgainstNoLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := withSlowPlugin(func(req *http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, Sleep(req.Context(), time.Second)
		})
		start := time.Now()
		ctx, cancel := client.WithTimeout(t.Context(), 15*time.Second)
		defer cancel()
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "/api", nil)
		if err := sendThrough(client, req); err != nil || client.Since(start) != time.Second {
			t.Fatalf("the request gave %v after %s, want success after 1s", err, client.Since(start))
		}
		if <-ctx.Done(); !errors.Is(ctx.Err(), context.DeadlineExceeded) || time.Since(start) != 80*time.Second {
			t.Errorf("the limit gave %v after %s, want a deadline after 80s", ctx.Err(), time.Since(start))
		}
	})
}

func TestWriteIsNotSentIfTheLockWasLostDuringALogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := withSlowPlugin(func(*http.Request) (*http.Response, error) {
			t.Error("the write was sent")
			return nil, errNoAnswer
		})
		start, lost := time.Now(), errors.New("lost the lock")
		req, _ := http.NewRequestWithContext(GuardWrites(t.Context(), func() error {
			if time.Since(start) > 0 {
				return lost
			}
			return nil
		}), http.MethodDelete, "/api", nil)
		if err := sendThrough(client, req); !errors.Is(err, lost) {
			t.Errorf("the error is %v, want %v", err, lost)
		}
	})
}

func TestServerAhead(t *testing.T) {
	sent := time.Date(2026, 1, 1, 0, 0, 0, 5e8, time.UTC)
	for ahead, want := range map[time.Duration]time.Duration{0: 0, time.Hour: time.Hour - 5e8, -time.Hour: -time.Hour - 5e8} {
		resp := &http.Response{Header: http.Header{"Date": {sent.Add(ahead).Format(http.TimeFormat)}}}
		if got := serverAhead(resp, sent, sent); got != want {
			t.Errorf("a server that is %s ahead is taken to be %s ahead, want %s", ahead, got, want)
		}
	}
}

func sendThrough(client *Client, req *http.Request) error {
	response, err := client.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
