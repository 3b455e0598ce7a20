// Package problem describes what is wrong in a way that a person can act on.
package problem

import (
	"errors"
	"strconv"
	"strings"
)

// Problem is one fault. Only Cause is required.
type Problem struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Object string `json:"object,omitempty"` // Kind/name
	Cause  string `json:"message"`
	Remedy string `json:"remedy,omitempty"`
}

// Place is "file:line", or as much of it as is known.
func (p Problem) Place() string {
	if p.File == "" || p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Headline is the problem without its remedy.
func (p Problem) Headline() string {
	var parts []string
	for _, part := range []string{p.Place(), p.Object, p.Cause} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ": ")
}

func (p Problem) Error() string {
	if p.Remedy == "" {
		return p.Headline()
	}
	return p.Headline() + "; " + p.Remedy
}

// List is every problem found in one pass.
type List []Problem

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, p := range l {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// Err returns the list as an error, or nil if it is empty.
func (l List) Err() error {
	if len(l) == 0 {
		return nil
	}
	return l
}

// From lists the problems in err. A plain error becomes one problem with only a cause.
func From(err error) List {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all List
		for _, each := range joined.Unwrap() {
			all = append(all, From(each)...)
		}
		return all
	}
	if list, ok := errors.AsType[List](err); ok {
		return list
	}
	if one, ok := errors.AsType[Problem](err); ok {
		return List{one}
	}
	return List{{Cause: err.Error()}}
}
