package render

import (
	"math"
	"reflect"
	"regexp"
	"strings"
)

// estimated are the functions that estimateSize knows, besides the random ones.
var estimated = []string{
	"repeat", "until", "untilStep", "seq", "indent", "nindent", "replace", "split", "splitList", "wrapWith", "join", "printf",
	"regexReplaceAll", "mustRegexReplaceAll", "regexReplaceAllLiteral", "mustRegexReplaceAllLiteral",
}

// estimateSize estimates the largest result of a call, for the functions that can turn small arguments
// into a huge value. That lets the call be refused before it uses up the memory.
func estimateSize(name string, args []reflect.Value) float64 {
	amount := func() float64 { return math.Abs(float64(args[0].Int())) }
	length := func(i int) float64 { return float64(args[i].Len()) }
	count := func(in int, part string) float64 { return float64(strings.Count(args[in].String(), part)) }
	switch name {
	case "repeat":
		return amount() * length(1)
	case "randAlpha", "randAlphaNum", "randAscii", "randNumeric", "randBytes", "until":
		return amount() * itemSize
	case "untilStep":
		return rangeSize(args[0].Int(), args[1].Int(), args[2].Int())
	case "seq":
		bounds := args[0]
		switch bounds.Len() {
		case 1:
			return rangeSize(1, bounds.Index(0).Int(), 1)
		case 2:
			return rangeSize(bounds.Index(0).Int(), bounds.Index(1).Int(), 1)
		case 3:
			return rangeSize(bounds.Index(0).Int(), bounds.Index(2).Int(), bounds.Index(1).Int())
		}
	case "indent", "nindent":
		return amount() * (count(1, "\n") + 1)
	case "replace":
		return count(2, args[0].String()) * length(1)
	case "split", "splitList":
		return count(1, args[0].String()) * itemSize
	case "wrapWith":
		return length(2) / max(amount(), 1) * length(1)
	case "join":
		if list := args[1].Elem(); list.Kind() == reflect.Slice {
			return length(0) * float64(list.Len())
		}
	case "regexReplaceAll", "mustRegexReplaceAll", "regexReplaceAllLiteral", "mustRegexReplaceAllLiteral":
		return replacementSize(args[0].String(), args[1].String(), args[2].String())
	case "printf":
		return printfSize(args[0].String(), args[1])
	}
	return 0
}

func rangeSize(from, to, step int64) float64 {
	const overflowRisk = 1 << 61 // counting past the largest integer would never end
	if max(math.Abs(float64(from)), math.Abs(float64(to)), math.Abs(float64(step))) > overflowRisk {
		return math.Inf(1)
	}
	return math.Abs(float64(to-from)) / max(math.Abs(float64(step)), 1) * itemSize
}

func replacementSize(pattern, text, replacement string) float64 {
	matches := len(text) + 1
	if float64(matches)*float64(len(replacement)) > maxValue {
		if compiled, err := regexp.Compile(pattern); err == nil {
			matches = len(compiled.FindAllStringIndex(text, maxValue/max(len(replacement), itemSize)+1))
		}
	}
	return float64(matches)*float64(len(replacement)) + float64(strings.Count(replacement, "$"))*float64(len(text))
}

// printfSize estimates what printf adds through padding, and through arguments that it
// repeats by index, as in %[1]s.
func printfSize(format string, values reflect.Value) (bytes float64) {
	const widest = 1_000_000 // fmt's own limit
	var size sizer
	if strings.Contains(format, "[") {
		size.fits(values, 0)
	}
	for verb := range strings.SplitSeq(format, "%") {
		options := verb[:len(verb)-len(strings.TrimLeft(verb, "+-# .*[]0123456789"))]
		if strings.Contains(options, "[") {
			bytes += float64(size.bytes)
		}
		if strings.Contains(options, "*") || len(options) >= len("100000") {
			bytes += widest
		}
	}
	return bytes
}
