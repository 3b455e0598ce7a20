package render

import (
	"errors"
	"reflect"
	"slices"
	"strings"
)

// errNull is turned into a problem where the expression is known.
var errNull = errors.New("null value")

// guard wraps a function so that it keeps to the limits and passes on which strings have a
// binding's line breaks. The wrapper always has an error result.
func (r *Renderer) guard(name string, function any) any {
	switch name {
	case "get", "hasKey", "dig", "default", "coalesce", "ternary", "empty", "first", "last", "required", "kindIs", "typeIs":
		return function // these only pick from what exists
	}
	inner := reflect.ValueOf(function)
	result, failure := inner.Type().Out(0), reflect.TypeFor[error]()
	signature := reflect.FuncOf(slices.Collect(inner.Type().Ins()), []reflect.Type{result, failure}, inner.Type().IsVariadic())
	return reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
		value, err := r.call(name, inner, args)
		if err != nil {
			return []reflect.Value{reflect.Zero(result), reflect.ValueOf(&err).Elem()}
		}
		return []reflect.Value{value, reflect.Zero(failure)}
	}).Interface()
}

func (r *Renderer) call(name string, function reflect.Value, args []reflect.Value) (reflect.Value, error) {
	multiLine, err := r.checkArguments(name, args)
	if err != nil {
		return reflect.Value{}, err
	}
	call := function.Call
	if function.Type().IsVariadic() {
		call = function.CallSlice
	}
	results := call(args)
	if len(results) > 1 && !results[1].IsNil() {
		err, _ = results[1].Interface().(error)
		return reflect.Value{}, err
	}
	value, weighed := results[0], results[0]
	if name == "set" {
		weighed = args[2] // it now contains itself if it contains the map
	}
	var size scale
	if !size.fits(weighed, 0) {
		return reflect.Value{}, tooLargeValue()
	}
	if multiLine && !containsLines(name, args) || revealsLines(name) {
		r.noteMultiLine(weighed.Interface())
	}
	switch weighed.Kind() { // a new list or map shares its items with the old ones
	case reflect.Slice, reflect.Map:
		if !strings.Contains(strings.ToLower(name), "copy") && !revealsLines(name) {
			size.weight = weighed.Len() * itemWeight / 2
		}
	default:
	}
	return value, r.countMade(size.weight)
}

func (r *Renderer) checkArguments(name string, args []reflect.Value) (multiLine bool, err error) {
	size := scale{visit: func(text string) { multiLine = multiLine || r.multiLine.Has(text) }}
	for i, arg := range args {
		if name == "set" && i == 0 { // weighing the map for each new key would take quadratic time
			continue
		}
		if !size.fits(arg, 0) {
			return false, tooLargeValue()
		}
	}
	if forecast(name, args) > maxValue {
		return false, tooLargeValue()
	}
	switch name {
	case "uniq", "mustUniq": // these compare each item with every other, and cannot be interrupted
		if list := args[0].Elem(); list.Kind() == reflect.Slice {
			return multiLine, r.countRounds(list.Len() * list.Len() / comparisonsPerRound)
		}
	case "print", "printf", "println", "quote", "squote", "toString", "slug", "html", "js", "urlquery":
		// These would print "<nil>", or nothing where a string was asked for.
		last := args[len(args)-1].Interface()
		if values, _ := last.([]any); last == nil || slices.Contains(values, nil) {
			return false, errNull
		}
	}
	return multiLine, nil
}
