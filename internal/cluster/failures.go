package cluster

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"
)

const (
	// Pauses between tries double from the first to the longest.
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second

	// A server that asks for a longer wait is not asked again, sooner or at all.
	longestRetryAfter = 2 * time.Minute
	noticeableWait    = 5 * time.Second
)

var errNoAnswer = errors.New("the server did not answer")

// failure is a reason to send a request again.
type failure int

const (
	noFailure failure = iota
	throttled
	unavailable
	serverError
	noAnswer
	neverReached
	rejectedCredentials
	failedPlugin
)

func failureOf(resp *http.Response, err error, reached bool) failure {
	switch {
	case errors.Is(err, errNoAnswer):
		return noAnswer
	case isPluginFailure(err):
		return failedPlugin
	case err != nil && !reached:
		return neverReached
	case err != nil:
		return unavailable
	}
	switch resp.StatusCode {
	case http.StatusTooManyRequests:
		return throttled
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return unavailable
	case http.StatusInternalServerError:
		return serverError
	case http.StatusUnauthorized:
		return rejectedCredentials
	}
	return noFailure
}

// tries is how often a request may meet the failure before it fails.
func (f failure) tries(ctx context.Context) int {
	switch {
	case f == noFailure:
		return 1
	case f == throttled && unusedKindTimer(ctx) != nil:
		return 3
	case f == throttled:
		return 20
	case f == unavailable && ctx.Value(fewRetriesKey{}) == nil:
		return 12 // about 15 seconds: enough for an API server to restart
	case f == unavailable || f == serverError:
		return 4 // a 500 is as often the request's fault as the server's
	}
	return 2
}

// longestWait is the longest Retry-After that a request waits out.
func longestWait(ctx context.Context) time.Duration {
	if unusedKindTimer(ctx) != nil {
		return time.Second
	}
	return longestRetryAfter
}

type fewRetriesKey struct{}

// FewRetries marks requests that kdeploy can do without, so that a dead API does not hold it up.
func FewRetries(ctx context.Context) context.Context {
	return context.WithValue(ctx, fewRetriesKey{}, true)
}

// retryAfter is the wait that an answer asks for, in seconds or as a date. A date is read
// against the server's own clock, if the answer gives that.
func retryAfter(resp *http.Response, now time.Time) time.Duration {
	if resp == nil {
		return 0
	}
	header := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(header)
	if err != nil {
		return 0
	}
	if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
		now = date
	}
	return until.Sub(now)
}
