package result

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/kdeploy/kdeploy/internal/problem"
)

func TestVerdict(t *testing.T) {
	expired, broken := Expired{problem.Problem{Cause: "too slow"}}, errors.New("broken")
	for name, c := range map[string]struct {
		statuses []Status
		err      error
		want     Outcome
	}{
		"healthy or not judged":       {[]Status{Ready, ""}, nil, Success},
		"only timeouts":               {[]Status{Ready, TimedOut}, expired, Timeout},
		"a failure among timeouts":    {[]Status{Failed, TimedOut}, expired, Failure},
		"an error among timeouts":     {[]Status{TimedOut}, errors.Join(expired, broken), Failure},
		"left waiting":                {[]Status{Waiting}, nil, Failure},
		"left waiting when time's up": {[]Status{Waiting}, expired, Timeout},
	} {
		var r Result
		for _, status := range c.statuses {
			r.Resources = append(r.Resources, Resource{Health: Health{Status: status}})
		}
		if r.Fail(t.Context(), c.err); r.Verdict() != c.want {
			t.Errorf("%s: got %s, want %s", name, r.Verdict(), c.want)
		}
	}
}

func TestCancellationErrorsAreReplacedByTheContextsCause(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errors.New("interrupted"))
	var r Result
	r.Fail(ctx, errors.Join(fmt.Errorf("a: %w", context.Canceled), errors.New("refused"), fmt.Errorf("b: %w", context.Canceled)))
	if got := r.Errors.Error(); got != "interrupted\nrefused" {
		t.Errorf("got %q", got)
	}
}
