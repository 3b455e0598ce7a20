package render

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/kdeploy/kdeploy/internal/problem"
)

// lineBreaks are the characters that YAML treats as a line break.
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

// noteMultiLine remembers the strings in value that have line breaks. Printed without quoting or
// indenting, they could add fields or documents to the manifest.
func (r *Renderer) noteMultiLine(value any) {
	// All bindings together may be larger than maxValue. Starting far below zero keeps the sizer from stopping early.
	all := sizer{bytes: math.MinInt / 2, visit: func(text string) {
		if strings.ContainsAny(text, lineBreaks) {
			r.multiLine.Insert(text)
		}
	}}
	all.fits(reflect.ValueOf(value), 0)
}

// indentsLines reports whether the function indents or escapes the line breaks in its arguments, so that
// its result is safe to print.
func indentsLines(function string, args []reflect.Value) bool {
	switch function {
	case "toYaml", "toPrettyJson", "mustToPrettyJson":
		return true
	case "indent", "nindent":
		// These indent only after \n. After any other line break, the text would be unindented.
		return args[0].Int() > 0 && !strings.ContainsAny(strings.ReplaceAll(args[1].String(), "\r\n", ""), lineBreaks[1:])
	}
	return false
}

// decodesText reports whether the function decodes its argument, so that its result may have line breaks
// that the argument did not.
func decodesText(function string) bool {
	switch function {
	case "b64dec", "b32dec", "fromJson", "mustFromJson", "fromYaml", "decryptAES":
		return true
	}
	return false
}
