package render

import (
	"errors"
	"reflect"
	"slices"
	"strings"
)

// errNull reports a null value. goProgram.explain, which knows the line, turns it into a problem.
var errNull = errors.New("null value")

// withLimits wraps a template function so that it keeps to the limits, and so that strings made from a
// multi-line binding are tracked in Renderer.multiLine. The wrapper always has an error result.
func (r *Renderer) withLimits(name string, function any) any {
	switch name {
	case "get", "hasKey", "dig", "default", "coalesce", "ternary", "empty", "first", "last", "required", "kindIs", "typeIs":
		return function // these only return existing values
	}
	return intercept(function, func(inner reflect.Value, args []reflect.Value) (reflect.Value, error) {
		return r.call(name, inner, args)
	})
}

// intercept returns a function with the same parameters and an error result, whose calls go to call.
func intercept(function any, call func(inner reflect.Value, args []reflect.Value) (reflect.Value, error)) any {
	inner := reflect.ValueOf(function)
	result, failure := inner.Type().Out(0), reflect.TypeFor[error]()
	signature := reflect.FuncOf(slices.Collect(inner.Type().Ins()), []reflect.Type{result, failure}, inner.Type().IsVariadic())
	return reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
		value, err := call(inner, args)
		if err != nil {
			return []reflect.Value{reflect.Zero(result), reflect.ValueOf(&err).Elem()}
		}
		return []reflect.Value{value, reflect.Zero(failure)}
	}).Interface()
}

func invoke(function reflect.Value, args []reflect.Value) (value reflect.Value, err error) {
	call := function.Call
	if function.Type().IsVariadic() {
		call = function.CallSlice
	}
	results := call(args)
	if len(results) > 1 {
		err, _ = results[1].Interface().(error)
	}
	return results[0], err
}

func (r *Renderer) call(name string, function reflect.Value, args []reflect.Value) (reflect.Value, error) {
	multiLine, err := r.checkArguments(name, args)
	if err != nil {
		return reflect.Value{}, err
	}
	r.random = r.random || isRandom(name)
	value, err := invoke(function, args)
	if err != nil {
		return reflect.Value{}, err
	}
	measured := value
	if name == "set" {
		measured = args[2] // only the new value can have made the map contain itself
	}
	var size sizer
	if !size.fits(measured, 0) {
		return reflect.Value{}, tooLargeValue()
	}
	if multiLine && !indentsLines(name, args) || decodesText(name) {
		r.noteMultiLine(measured.Interface())
	}
	switch measured.Kind() { // a new list or map shares its items with the old ones
	case reflect.Slice, reflect.Map:
		if !strings.Contains(strings.ToLower(name), "copy") && !decodesText(name) {
			size.bytes = measured.Len() * itemSize / 2
		}
	default:
	}
	return value, r.countReturned(size.bytes)
}

func (r *Renderer) checkArguments(name string, args []reflect.Value) (multiLine bool, err error) {
	size := sizer{visit: func(text string) { multiLine = multiLine || r.multiLine.Has(text) }}
	for i, arg := range args {
		if name == "set" && i == 0 { // measuring the map for each new key would take quadratic time
			continue
		}
		if !size.fits(arg, 0) {
			return false, tooLargeValue()
		}
	}
	if estimateSize(name, args) > maxValue {
		return false, tooLargeValue()
	}
	switch name {
	case "uniq", "mustUniq": // these compare each item with every other, and cannot be interrupted
		if list := args[0].Elem(); list.Kind() == reflect.Slice {
			return multiLine, r.countSteps(list.Len() * list.Len() / comparisonsPerStep)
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
