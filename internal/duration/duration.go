// Package duration reads and writes lengths of time.
package duration

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"
)

const (
	day     = 24 * time.Hour
	maxText = 64
)

// Parse reads Go's form with days and weeks added (1d12h), or ISO 8601 (PT1H30M), in either case.
func Parse(text string) (time.Duration, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	if word == "0" || word == "+0" {
		return 0, nil
	}
	if strings.HasPrefix(word, "-") {
		return 0, fmt.Errorf("%q is negative; give a duration such as 45s, 1h30m or 7d", text)
	}
	nanoseconds, ok := parse(strings.TrimPrefix(word, "+"))
	if !ok {
		return 0, fmt.Errorf("%q is not a duration; write numbers with units, such as 45s, 1h30m, 7d or PT10M", text)
	}
	whole := new(big.Int).Quo(nanoseconds.Num(), nanoseconds.Denom())
	if !whole.IsInt64() {
		return 0, fmt.Errorf("%q is too long; give a duration under 292 years", text)
	}
	return time.Duration(whole.Int64()), nil
}

func parse(word string) (*big.Rat, bool) {
	if len(word) > maxText {
		return nil, false
	}
	iso, isISO := strings.CutPrefix(word, "p")
	if !isISO {
		return sum(word, "w", "d", "h", "m", "s", "ms", "us", "µs", "μs", "ns")
	}
	// Months and years are left out: they have no fixed length, and P5M is mostly a slip for PT5M.
	date, clock, hasClock := strings.Cut(strings.ReplaceAll(iso, ",", "."), "t")
	if !hasClock {
		return sum(date, "w", "d")
	}
	total, ok := sum(clock, "h", "m", "s")
	if !ok || date == "" {
		return total, ok
	}
	days, ok := sum(date, "w", "d")
	if !ok {
		return nil, false
	}
	return total.Add(total, days), true
}

// sum adds up one or more numbers, each followed by one of units.
func sum(terms string, units ...string) (*big.Rat, bool) {
	isNumeric := func(r rune) bool { return r == '.' || '0' <= r && r <= '9' }
	total := new(big.Rat)
	for {
		afterNumber := strings.TrimLeftFunc(terms, isNumeric)
		rest := strings.TrimLeftFunc(afterNumber, func(r rune) bool { return !isNumeric(r) })
		number, unit := strings.TrimSuffix(terms, afterNumber), strings.TrimSuffix(afterNumber, rest)
		count, ok := new(big.Rat).SetString(number)
		if !ok || !slices.Contains(units, unit) {
			return nil, false
		}
		total.Add(total, count.Mul(count, big.NewRat(int64(lengthOf(unit)), 1)))
		if terms = rest; terms == "" {
			return total, true
		}
	}
}

func lengthOf(unit string) time.Duration {
	switch unit {
	case "w":
		return 7 * day
	case "d":
		return day
	}
	length, _ := time.ParseDuration("1" + unit) // the other units are Go's own
	return length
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
		return inUnits(d, "m", "s")
	case d < day:
		return inUnits(d, "h", "m")
	}
	return inUnits(d, "d", "h")
}

func inUnits(d time.Duration, large, small string) string {
	text := fmt.Sprintf("%d%s", d/lengthOf(large), large)
	if rest := d % lengthOf(large) / lengthOf(small); rest > 0 {
		text += fmt.Sprintf("%d%s", rest, small)
	}
	return text
}
