package verdict

import (
	"fmt"
	"slices"
	"strings"
)

func count(n int32, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// explained joins a reason and a message, either of which may be empty.
func explained(reason, message string) string {
	if reason == "" || message == "" {
		return reason + oneLine(message)
	}
	return reason + ": " + oneLine(message)
}

func oneLine(text string) string {
	return strings.ReplaceAll(strings.TrimSpace(text), "\n", " ")
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
