package render

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/kdeploy/kdeploy/internal/problem"
)

// lineBreaks are all that YAML takes for one.
const lineBreaks = "\n\r\u0085\u2028\u2029"

// print writes the value of an expression into the current template's output.
func (r *Renderer) print(value any, from *origin) error {
	var text string
	switch typed := value.(type) {
	case string:
		text = typed
	case float64:
		if text = fmt.Sprint(typed); math.Abs(typed) < 1e21 {
			text = strconv.FormatFloat(typed, 'f', -1, 64) // a million is not 1e+06
		}
	default:
		if kind := reflect.ValueOf(value).Kind(); kind == reflect.Map || kind == reflect.Slice {
			return problem.Problem{Cause: "a map or list cannot be printed as it is", Remedy: "print one of its entries, or in a Go template add | toJson"}
		}
		text = fmt.Sprint(value)
	}
	if r.multiLine.Has(text) {
		return problem.Problem{
			Cause:  "a binding with a line break is printed bare, where it could add fields or documents",
			Remedy: "in a Go template add | quote, | toJson or | nindent N",
		}
	}
	if last := r.lastPartial; last != nil && string(last.text) == text {
		from, r.lastPartial = &origin{Place: from.Place, partial: last}, nil
	}
	return r.current.out.write([]byte(text), from)
}

// noteMultiLine remembers the strings in value that must not be printed bare.
func (r *Renderer) noteMultiLine(value any) {
	// Bindings may weigh more than one value can, so the scale starts far below zero.
	all := scale{weight: math.MinInt / 2, visit: func(text string) {
		if strings.ContainsAny(text, lineBreaks) {
			r.multiLine.Insert(text)
		}
	}}
	all.fits(reflect.ValueOf(value), 0)
}

// containsLines reports whether the function lays out the lines of its arguments, so that its result is safe to print.
func containsLines(function string, args []reflect.Value) bool {
	switch function {
	case "toYaml", "toPrettyJson", "mustToPrettyJson":
		return true
	case "indent", "nindent":
		// These know only \n: after any other break the text would be back at the margin.
		return args[0].Int() > 0 && !strings.ContainsAny(strings.ReplaceAll(args[1].String(), "\r\n", ""), lineBreaks[1:])
	}
	return false
}

// revealsLines reports whether the function can find line breaks in text that showed none.
func revealsLines(function string) bool {
	switch function {
	case "b64dec", "b32dec", "fromJson", "mustFromJson", "fromYaml", "decryptAES":
		return true
	}
	return false
}
