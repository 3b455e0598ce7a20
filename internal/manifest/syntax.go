package manifest

import (
	"bytes"
	"slices"
	"sort"
	"strconv"
	"strings"
)

const (
	// maxSearched is the size up to which a broken document is parsed repeatedly to find the bad line.
	maxSearched          = 1 << 20
	unclosedQuoteMessage = "found unexpected end of stream"
)

// explainSyntax turns the YAML library's error into a problem that quotes none of the text.
func explainSyntax(text []byte, err error) *lineProblem {
	line, message := splitMessage(err)
	if strings.HasPrefix(message, "exceeded max depth") {
		return new(tooDeep(line))
	}
	if len(text) > maxSearched {
		return &lineProblem{line, "invalid YAML at or after this line: " + withoutAnchorName(message), "check the indentation and the quotes"}
	}
	lines := slices.Collect(bytes.Lines(text))
	line, message = findBadLine(lines)
	found := &lineProblem{line, "invalid YAML: " + withoutAnchorName(message), "check the indentation, and put quotes around values with special characters"}
	written := string(lines[line-1])
	content := strings.TrimLeft(written, " \t")
	switch {
	case strings.Contains(written[:len(written)-len(content)], "\t"):
		found.cause, found.remedy = "invalid YAML: the line is indented with a tab", "indent with spaces"
	case strings.HasPrefix(written, "<<<<<<<") || strings.HasPrefix(written, "======="):
		found.cause, found.remedy = "invalid YAML: the line is a merge conflict's marker", "resolve the conflict"
	case strings.HasPrefix(written, "```"):
		found.cause, found.remedy = "invalid YAML: the line is a Markdown fence", "remove it"
	case strings.Contains(written, ":"+noBreakSpace) || line > 1 && bytes.Contains(lines[line-2], []byte(":"+noBreakSpace)):
		found.cause, found.remedy = "invalid YAML: a no-break space follows a colon, on this line or the one before", "retype it as a plain space"
	case strings.Contains(written, "{{"):
		found.remedy = bracesRemedy
	case strings.Contains(written, "<%"):
		found.remedy = "if <% %> is a template's, add .erb to the file's name; otherwise put the value in quotes"
	case message == unclosedQuoteMessage:
		found.cause, found.remedy = "invalid YAML: a quote that opens on this line is not closed", "close it"
	case strings.HasPrefix(message, "did not find expected ','"):
		found.remedy = "check the commas and the closing bracket of the list or map that is open here"
	}
	return found
}

// findBadLine finds the fewest leading lines that fail with the same error as the whole text. The library
// reports the line where the enclosing map starts, which may be far above the mistake.
func findBadLine(lines [][]byte) (line int, message string) {
	errorOf := func(count int) error {
		// The library formats errors on line 1 differently, so a blank line goes first.
		_, err := yamlNodes(append([]byte("\n"), bytes.Join(lines[:count], nil)...))
		return err
	}
	firstLike := func(end int) (line int, message string) {
		whole := errorOf(end)
		if whole == nil {
			return 1, "it cannot be parsed"
		}
		_, message = splitMessage(whole)
		return 1 + sort.Search(end-1, func(i int) bool {
			err := errorOf(i + 1)
			return err != nil && err.Error() == whole.Error()
		}), message
	}
	line, message = firstLike(len(lines))
	// An unclosed quote runs on to the next quote, and the parser fails only there. Report where it opened.
	if err := errorOf(line - 1); err != nil && strings.HasSuffix(err.Error(), unclosedQuoteMessage) && strings.HasPrefix(message, "did not find expected") {
		return firstLike(line - 1)
	}
	return line, message
}

func splitMessage(err error) (line int, message string) {
	message = strings.TrimPrefix(err.Error(), "yaml: ")
	if rest, found := strings.CutPrefix(message, "line "); found {
		number, rest, _ := strings.Cut(rest, ": ")
		line, _ = strconv.Atoi(number)
		message = rest
	}
	return max(line, 1), message
}

// withoutAnchorName rewords the only message of the library that quotes the text. The supposed anchor may
// be a password that begins with "*".
func withoutAnchorName(message string) string {
	if strings.HasPrefix(message, "unknown anchor") {
		return "a value that begins with * is an alias, and this document has no such anchor"
	}
	return message
}
