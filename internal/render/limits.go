package render

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
)

// The limits hold for all the templates of a run together, except maxValue and maxNesting.
const (
	maxSteps    = 1_000_000 // loop iterations and template calls
	maxNesting  = 50        // levels of partials and templates
	maxValue    = 16 << 20  // bytes in one value
	maxReturned = 256 << 20 // bytes returned by all function calls
	maxTime     = 30 * time.Second

	stepsPerPartial = 5  // the steps that one call of a partial counts as
	itemSize        = 16 // the bytes that an item of a list or map counts as

	comparisonsPerStep = 100

	runawayRemedy = "look for a loop or a value that grows without end"
)

// usage is how much of each limit is spent.
type usage struct {
	steps, returned, rendered int
	time                      time.Duration
	overflowed                bool
}

func (u *usage) exhausted() bool {
	return u.steps > maxSteps || u.returned > maxReturned || u.overflowed
}

func (u *usage) addSteps(steps int) error {
	if u.steps += steps; u.steps > maxSteps {
		return problem.Problem{Cause: "loops and calls run more than the limit of 1,000,000 times", Remedy: runawayRemedy}
	}
	return nil
}

func (u *usage) addReturned(size int) error {
	if u.returned += size; u.returned > maxReturned {
		return problem.Problem{Cause: "functions return more than the limit of 256 MiB in all", Remedy: runawayRemedy}
	}
	return nil
}

func (r *Renderer) countSteps(steps int) error {
	return cmp.Or(r.used.addSteps(steps), context.Cause(r.current.ctx))
}

func (r *Renderer) countReturned(size int) error {
	return cmp.Or(r.used.addReturned(size), context.Cause(r.current.ctx))
}

func tooNested() problem.Problem {
	return problem.Problem{Cause: "partials and templates are nested deeper than the limit of 50", Remedy: "look for one that calls itself"}
}

func tooLargeValue() problem.Problem {
	return problem.Problem{Cause: "a value is larger than the limit of 16 MiB, or contains itself", Remedy: runawayRemedy}
}

// sizer adds up the size of values. It stops at the limit, so a value that contains itself, or holds the
// same list a billion times, is refused before anything tries to print it.
type sizer struct {
	bytes int
	visit func(text string)
}

func (s *sizer) fits(value reflect.Value, depth int) bool {
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	s.bytes += itemSize
	if depth > manifest.MaxDepth {
		return false
	}
	switch value.Kind() {
	case reflect.String:
		if s.bytes += value.Len(); s.visit != nil {
			s.visit(value.String())
		}
	case reflect.Slice:
		for i := range value.Len() {
			if !s.fits(value.Index(i), depth+1) {
				return false
			}
		}
	case reflect.Map:
		for entry := value.MapRange(); entry.Next(); {
			if !s.fits(entry.Key(), depth+1) || !s.fits(entry.Value(), depth+1) {
				return false
			}
		}
	default:
	}
	return s.bytes <= maxValue
}

// checkSize returns a problem if value is too large.
func checkSize(value any) error {
	if !new(sizer).fits(reflect.ValueOf(value), 0) {
		return tooLargeValue()
	}
	return nil
}
