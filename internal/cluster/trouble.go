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

var errSilence = errors.New("the server did not answer")

// trouble is a reason to send a request again.
type trouble int

const (
	noTrouble trouble = iota
	throttled
	unavailable
	serverError
	silence
	neverReached
	rejectedCredentials
	failedPlugin
)

func troubleWith(resp *http.Response, err error, reached bool) trouble {
	switch {
	case errors.Is(err, errSilence):
		return silence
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
	return noTrouble
}

// tries is how often a request may meet the trouble before it fails.
func (t trouble) tries(ctx context.Context) int {
	switch {
	case t == noTrouble:
		return 1
	case t == throttled:
		return 20
	case t == unavailable && ctx.Value(impatientKey{}) == nil:
		return 12 // about 15 seconds: enough for an API server to restart
	case t == unavailable || t == serverError:
		return 4 // a 500 is as often the request's fault as the server's
	}
	return 2
}

type impatientKey struct{}

// Impatient marks requests that kdeploy can do without, so that a dead API does not hold it up.
func Impatient(ctx context.Context) context.Context {
	return context.WithValue(ctx, impatientKey{}, true)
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
