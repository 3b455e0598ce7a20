package render

import (
	"context"
	"reflect"
	"time"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
)

// The limits hold for all the templates of a run together, except maxValue and maxNesting.
const (
	maxRounds  = 1_000_000 // of loops, and calls of templates
	maxNesting = 50        // of partials and templates
	maxValue   = 16 << 20  // bytes in one value
	maxMade    = 256 << 20 // bytes that functions return
	maxTime    = 30 * time.Second

	partialRounds = 5  // what one partial counts as
	itemWeight    = 16 // what an item of a list or map counts as, in bytes

	comparisonsPerRound = 100

	runawayRemedy = "look for a loop or a value that grows without end"
)

// usage is how much of each limit is spent.
type usage struct {
	rounds, made, rendered int
	time                   time.Duration
	overflowed             bool
}

func (u *usage) exhausted() bool { return u.rounds > maxRounds || u.made > maxMade || u.overflowed }

func (r *Renderer) countRounds(rounds int) error {
	if r.used.rounds += rounds; r.used.rounds > maxRounds {
		return problem.Problem{Cause: "loops and calls run more than the limit of 1,000,000 times", Remedy: runawayRemedy}
	}
	return context.Cause(r.current.ctx)
}

func (r *Renderer) countMade(size int) error {
	if r.used.made += size; r.used.made > maxMade {
		return problem.Problem{Cause: "functions return more than the limit of 256 MiB in all", Remedy: runawayRemedy}
	}
	return context.Cause(r.current.ctx)
}

func tooNested() problem.Problem {
	return problem.Problem{Cause: "partials and templates are nested deeper than the limit of 50", Remedy: "look for one that calls itself"}
}

func tooLargeValue() problem.Problem {
	return problem.Problem{Cause: "a value is larger than the limit of 16 MiB, or contains itself", Remedy: runawayRemedy}
}

// scale weighs values. It stops at the limit, so a value that contains itself, or the same list
// a billion times, is refused before anything tries to print it.
type scale struct {
	weight int
	visit  func(text string)
}

func (s *scale) fits(value reflect.Value, depth int) bool {
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	s.weight += itemWeight
	if depth > manifest.MaxDepth {
		return false
	}
	switch value.Kind() {
	case reflect.String:
		if s.weight += value.Len(); s.visit != nil {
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
	return s.weight <= maxValue
}

// fitting refuses a value that is too large.
func fitting(value any) error {
	if !new(scale).fits(reflect.ValueOf(value), 0) {
		return tooLargeValue()
	}
	return nil
}
