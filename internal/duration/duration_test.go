package duration

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "0s": 0, "45s": 45 * time.Second, "45S": 45 * time.Second, "500ms": 500 * time.Millisecond,
		"1h30m": 90 * time.Minute, "1.5h": 90 * time.Minute, ".5m": 30 * time.Second, "010s": 10 * time.Second,
		"7d": 7 * day, "1d12h": 36 * time.Hour, "2w": 14 * day,
		"PT10M": 10 * time.Minute, "pt1h30m": 90 * time.Minute, "P1D": day, "P1DT1S": day + time.Second,
		"PT0,5S": 500 * time.Millisecond, "P1W": 7 * day,
		"0.1d": 144 * time.Minute, "1.5w": 252 * time.Hour, "1.d": day, "9223372036854775807ns": math.MaxInt64,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for want, texts := range map[string][]string{
		"not a duration": {"", "300", "s", "P", "PT", "P1DT", "P5M", "P1Y", "PT1D", "1h 30m", "1..5s", "1e3s", "1h-5m", "."},
		"negative":       {"-5s", "-PT5S"},
		"too long":       {"106752d", "106751d24h", "15251w", "99999999999999999999d", "9223372036854775808ns"},
	} {
		for _, text := range texts {
			if got, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("Parse(%q) = %v, %v; want %q", text, got, err, want)
			}
		}
	}
}

func TestFormat(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0s", 250 * time.Millisecond: "250ms", 45900 * time.Millisecond: "45s", 200 * time.Second: "3m20s",
		5 * time.Minute: "5m", time.Hour + time.Second: "1h", 7*day - time.Second: "6d23h", -time.Minute: "-1m",
		math.MinInt64: "-106751d23h",
	} {
		if got := Format(d); got != want {
			t.Errorf("Format(%v) = %q, want %q", d, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1h30m", "P1DT2H", "7d", "1.5µs", "+.5s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Parse(text)
		// Go rounds each term, so allow a nanosecond for each.
		if want, goErr := time.ParseDuration(text); goErr == nil && len(text) <= maxText && text[0] != '-' &&
			(err != nil && want < math.MaxInt64-maxText || err == nil && (got-want).Abs() > maxText) {
			t.Fatalf("Parse(%q) = %v, %v; Go reads %v", text, got, err, want)
		}
		if again, err := Parse(Format(got)); err != nil || again > got || got < 0 {
			t.Fatalf("%v is formatted as %q, which reads as %v, %v", got, Format(got), again, err)
		}
	})
}
