package isolate

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// word is a run of the characters that host names have. Its methods judge by the text around it whether it is one.
type word struct {
	text       string
	start, end int
}

// isWordByte takes in '_' and all that is not ASCII, so that my_db holds no word db.
func isWordByte(b byte) bool {
	return b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' || b >= '0' && b <= '9' || b == '-' || b == '.' || b == '_' || b >= 0x80
}

// newWord leaves out the dots at either end, and the end of an escape or a shell's default: %2Fdb, \ndb, ${HOST:-db}.
func newWord(text string, start, end int) word {
	before, run := text[:start], text[start:end]
	switch {
	case strings.HasSuffix(before, "%") && (strings.HasPrefix(run, "2F") || strings.HasPrefix(run, "2f")):
		start += 2
	case strings.HasSuffix(before, `\`) && (run[0] == 'n' || run[0] == 't'), strings.HasSuffix(before, ":") && run[0] == '-':
		start++
	}
	for start < end && text[start] == '.' {
		start++
	}
	for start < end && text[end-1] == '.' {
		end--
	}
	return word{text, start, end}
}

func (w word) String() string   { return w.text[w.start:w.end] }
func (w word) before() string   { return w.text[:w.start] }
func (w word) followsDot() bool { return strings.HasSuffix(w.before(), ".") }
func (w word) isWhole() bool {
	return strings.TrimSpace(w.before()) == "" && strings.TrimSpace(w.text[w.end:]) == ""
}

// nearby is how far from a word its context is read. It keeps the cost of a long line linear.
const nearby = 512

func (w word) after() string { return w.text[w.end:min(w.end+nearby, len(w.text))] }

// recent is what comes before the word on its line.
func (w word) recent() string {
	recent := w.text[max(w.start-nearby, 0):w.start]
	return recent[strings.LastIndexByte(recent, '\n')+1:]
}

const endOfAuthority = "/?# \t\r\n\"'"

// scheme is that of the URL whose authority the word is in, or "".
func (w word) scheme() string {
	recent := w.recent()
	at := strings.LastIndex(recent, "://")
	if at < 0 || strings.ContainsAny(recent[at+len("://"):], endOfAuthority) {
		return ""
	}
	start := at
	for start > 0 && isWordByte(recent[start-1]) {
		start--
	}
	return recent[start:at] + "://"
}

// isUser reports whether the word comes before an '@', as a user, a password or a mailbox does.
func (w word) isUser() bool {
	after, stops := w.after(), endOfAuthority+",;"
	if at := strings.IndexAny(after, stops); at >= 0 {
		after = after[:at]
	}
	return strings.Contains(after, "@")
}

// isEmailDomain tells me@example.com from user:password@example.com and me@example.com:22.
func (w word) isEmailDomain() bool {
	recent := w.recent()
	user := recent[strings.LastIndexAny(recent, " \t\"'<=,")+1:]
	return strings.HasSuffix(user, "@") && !strings.Contains(strings.TrimPrefix(user, "mailto:"), ":") && w.port() == ""
}

// isURLHost reports whether the word is a URL's host, or one of several.
func (w word) isURLHost() bool {
	before := w.before()
	follows := strings.HasSuffix(before, "://") || strings.HasSuffix(before, "@") || strings.HasSuffix(before, ",")
	return follows && w.scheme() != "" && !slices.Contains(hostlessSchemes, w.scheme()) && !w.isUser() && !strings.HasPrefix(w.after(), "://") ||
		strings.HasSuffix(before, "dns:///")
}

// In these, what follows the slashes is a bucket or a file.
var hostlessSchemes = []string{"s3://", "s3a://", "gs://", "file://", "unix://", "sqlite://", "secret://", "vault://"}

var (
	portAfter    = regexp.MustCompile(`^:(\d{1,5}|\$[({]?\w*(?i:port)\w*)(?:$|[^\w.@-]|\.(?:\s|$))`)
	portArgument = regexp.MustCompile(`^ +(\d{2,5})\b`)
)

func (w word) port() string {
	if !strings.HasPrefix(w.after(), ":") {
		return ""
	}
	if match := portAfter.FindStringSubmatch(w.after()); match != nil {
		return match[1]
	}
	return ""
}

// hasPort tells db:5432 from the image redis:7.
func (w word) hasPort(known sets.Set[string]) bool {
	const lowestUsualPort = 80
	port := w.port()
	number, _ := strconv.Atoi(port)
	isPath := strings.HasSuffix(w.before(), "/") && !strings.HasSuffix(w.before(), "//")
	return known.Has(port) || !isPath && (number >= lowestUsualPort || strings.HasPrefix(port, "$"))
}

var (
	hostKey = regexp.MustCompile(`(?i)^-h$|^(?:nslookup|ping|dig)$|(?:host|hostname|server|addr|address|endpoint|seed|peer|broker|url|uri)(?:e?s)?(?:[-_.]?\d+)?$` +
		`|(?:svc|(?:headless|k8s|kubernetes)[-_.]?service)(?:[-_.]?name)?$`)

	// keyBefore finds the key in `host = `, `"host": "`, `--host=`, `-h `, `${DB_HOST:-` and `hosts: [a, `.
	keyBefore = regexp.MustCompile(`([\w.-]+)["']?(?:\s*(?:=>|:-|[=:])\s*|\s+)\[?(?:["']?[\w.:-]+["']?,\s*)*["']?$`)
	listFront = regexp.MustCompile(`^\s*(?:[\w.:-]+\s*,\s*)*$`)
)

// isValue reports whether the word is the whole of a setting's value, or an item in a list that is.
func (w word) isValue() bool {
	after := strings.TrimSpace(w.after())
	if port := w.port(); port != "" {
		after = after[len(":"+port):]
	}
	return (after == "" || after[0] == ',') && w.start < nearby && listFront.MatchString(w.before())
}

// isEvidentHost reports whether a word is a host, even if no Service is known by that name.
func (w word) isEvidentHost(key string) bool {
	return w.isURLHost() || (w.start == 0 || strings.HasSuffix(w.before(), ",")) && (w.hasPort(nil) || hostKey.MatchString(key)) && w.isValue()
}

// isClearHost reports whether a word that is a Service's name stands for its host.
func (w word) isClearHost(key string, ports sets.Set[string]) bool {
	after := w.after()
	switch {
	case w.isUser() || strings.HasPrefix(after, "://") || strings.HasSuffix(w.before(), "$"):
		return false
	case w.hasPort(ports) || w.isURLHost() || hostKey.MatchString(key) && w.isValue():
		return true
	case strings.HasPrefix(after, ":") || strings.HasPrefix(after, "="):
		return false
	}
	if match := portArgument.FindStringSubmatch(after); match != nil && ports.Has(match[1]) {
		return true // nc -z db 5432
	}
	match := keyBefore.FindStringSubmatch(w.recent())
	return match != nil && hostKey.MatchString(match[1])
}
