package result

import (
	"context"
	"errors"
	"slices"

	"github.com/kdeploy/kdeploy/internal/problem"
)

// Expired is a problem that consists of time running out, as opposed to something failing.
type Expired struct{ problem.Problem }

func (e Expired) Unwrap() error { return e.Problem }

// WithCause returns why ctx ended, if err only says that it has. Otherwise it returns err.
func WithCause(ctx context.Context, err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var causes []error
		for _, each := range joined.Unwrap() {
			causes = append(causes, WithCause(ctx, each))
		}
		return errors.Join(causes...)
	}
	if cause := context.Cause(ctx); cause != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)) {
		return cause
	}
	return err
}

// Fail records err, if any, once for each problem in it.
func (r *Result) Fail(ctx context.Context, err error) {
	if err == nil {
		return
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			r.Fail(ctx, each)
		}
		return
	}
	err = WithCause(ctx, err)
	if _, expired := errors.AsType[Expired](err); expired {
		r.timedOut = true
	} else {
		r.failed = true
	}
	for _, p := range problem.From(err) {
		if !slices.Contains(r.Errors, p) {
			r.Errors = append(r.Errors, p)
		}
	}
}

// Verdict combines the errors and the resources' health. A failure outranks any timeouts,
// and an object that is still awaited is never a success.
func (r *Result) Verdict() Outcome {
	switch {
	case r.failed || r.Has(Failed):
		return Failure
	case r.timedOut || r.Has(TimedOut):
		return Timeout
	case r.Has(Waiting):
		return Failure
	}
	return Success
}

// Has reports whether any resource has the status.
func (r *Result) Has(status Status) bool {
	return slices.ContainsFunc(r.Resources, func(each Resource) bool { return each.Status == status })
}

// Changes reports whether anything was written, or in a dry run would be.
func (r *Result) Changes() bool {
	return slices.ContainsFunc(r.Resources, func(each Resource) bool { return each.Action.Changes() })
}
