// Package duration parses and formats durations, with days, weeks and ISO 8601 added to Go's syntax.
package duration

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	day     = 24 * time.Hour
	maxText = 64
)

// Parse reads Go's syntax with days and weeks added (1d12h), or ISO 8601 (PT1H30M). It ignores case.
func Parse(text string) (time.Duration, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	if word == "0" || word == "+0" {
		return 0, nil
	}
	if strings.HasPrefix(word, "-") {
		return 0, fmt.Errorf("%q is negative; give a duration such as 45s, 1h30m or 7d", text)
	}
	terms, ok := termsOf(strings.TrimPrefix(word, "+"))
	if !ok {
		return 0, fmt.Errorf("%q is not a duration; write numbers with units, such as 45s, 1h30m, 7d or PT10M", text)
	}
	var total time.Duration
	for _, each := range terms {
		unit, factor := goUnit(each.unit)
		// The syntax has been checked, so an error here is an overflow.
		length, err := time.ParseDuration(each.number + unit)
		if err != nil || length > (math.MaxInt64-total)/factor {
			return 0, fmt.Errorf("%q is too long; give a duration under 292 years", text)
		}
		total += length * factor
	}
	return total, nil
}

// term is one number with its unit, such as 1.5h.
type term struct{ number, unit string }

// goUnit expresses unit as a multiple of one that time.ParseDuration knows.
func goUnit(unit string) (known string, factor time.Duration) {
	switch unit {
	case "w":
		return "h", 7 * 24
	case "d":
		return "h", 24
	}
	return unit, 1
}

func termsOf(word string) ([]term, bool) {
	if len(word) > maxText {
		return nil, false
	}
	iso, isISO := strings.CutPrefix(word, "p")
	if !isISO {
		return split(word, "w", "d", "h", "m", "s", "ms", "us", "µs", "μs", "ns")
	}
	// Months and years are refused: they have no fixed length, and P5M is usually a typo for PT5M.
	date, clock, hasClock := strings.Cut(strings.ReplaceAll(iso, ",", "."), "t")
	dateTerms, dateOK := split(date, "w", "d")
	if !hasClock {
		return dateTerms, dateOK
	}
	clockTerms, clockOK := split(clock, "h", "m", "s")
	return append(dateTerms, clockTerms...), clockOK && (dateOK || date == "")
}

// split reads one or more numbers, each followed by one of units.
func split(text string, units ...string) (terms []term, ok bool) {
	isNumeric := func(r rune) bool { return r == '.' || '0' <= r && r <= '9' }
	for text != "" {
		afterNumber := strings.TrimLeftFunc(text, isNumeric)
		rest := strings.TrimLeftFunc(afterNumber, func(r rune) bool { return !isNumeric(r) })
		number, unit := strings.TrimSuffix(text, afterNumber), strings.TrimSuffix(afterNumber, rest)
		if _, err := strconv.ParseFloat(number, 64); err != nil || !slices.Contains(units, unit) {
			return nil, false
		}
		terms, text = append(terms, term{number, unit}), rest
	}
	return terms, len(terms) > 0
}

// Format writes d in its largest unit and the next, dropping the rest: 45s, 3m20s, 6d23h.
func Format(d time.Duration) string {
	switch {
	case d < 0:
		return "-" + Format(-max(d, -math.MaxInt64))
	case d < time.Second:
		return d.Truncate(time.Millisecond).String()
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return inUnits(d, time.Minute, "m", time.Second, "s")
	case d < day:
		return inUnits(d, time.Hour, "h", time.Minute, "m")
	}
	return inUnits(d, day, "d", time.Hour, "h")
}

func inUnits(d, large time.Duration, largeName string, small time.Duration, smallName string) string {
	text := fmt.Sprintf("%d%s", d/large, largeName)
	if rest := d % large / small; rest > 0 {
		text += fmt.Sprintf("%d%s", rest, smallName)
	}
	return text
}
