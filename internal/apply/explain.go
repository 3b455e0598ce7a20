package apply

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/workload"
)

// longestValue is the most of a rejected value that is worth showing. The server may quote a whole object.
const longestValue = 80

var (
	unknownField    = regexp.MustCompile(`unknown field "([^"]+)"|\.(\S+): field not declared in schema`)
	immutableWords  = regexp.MustCompile(`immutable|may not change|cannot change|updates to statefulset spec|may not be updated|can not be less than`)
	pathPart        = regexp.MustCompile(`\[([^\]]*)\]|([^.\[\]]+)`)
	mistypedField   = regexp.MustCompile(`cannot unmarshal (\w+)(?: \S+)? into Go struct field \w*\.(\S+) of type (\S+)`)
	valueIntroducer = regexp.MustCompile(`^(Invalid|Unsupported|Duplicate) value: `)
)

func isImmutable(err error) bool {
	return apierrors.IsInvalid(err) && immutableWords.MatchString(err.Error())
}

// Explain turns the server's refusal of a change into problems at the template's lines.
func (a *Applier) Explain(c *Change, err error) error {
	status, fromServer := errors.AsType[*apierrors.StatusError](err)
	if _, worded := errors.AsType[problem.Problem](err); worded || err == nil {
		return err
	}
	if explained, worded := errors.AsType[problem.Problem](a.Cluster.Explain(err)); worded {
		return explained
	}
	if !fromServer {
		return fmt.Errorf("%s: %w", c.Ref(), err)
	}
	message := status.Status().Message
	var problems problem.List
	// Only the tail is searched, since the quoted object before it may hold any text.
	for _, match := range unknownField.FindAllStringSubmatch(message[max(strings.LastIndex(message, "strict decoding error"), 0):], -1) {
		field := match[1] + match[2]
		problems = append(problems, c.Source.Problem(fmt.Sprintf("unknown field %q", field), "correct its name or its indentation, or remove it", fieldPath(field)...))
	}
	if match := mistypedField.FindStringSubmatch(message); match != nil {
		problems = append(problems, c.Source.Problem(fmt.Sprintf("%s: the server expects %s here, not %s", match[2], match[3], match[1]),
			"correct the value; text that looks like a number or true needs quotes", fieldPath(match[2])...))
	}
	if details := status.Status().Details; len(problems) == 0 && details != nil && (apierrors.IsInvalid(err) || apierrors.IsConflict(err)) {
		for _, cause := range details.Causes {
			if p := explainCause(c, cause); !slices.Contains(problems, p) {
				problems = append(problems, p)
			}
		}
	}
	if len(problems) == 0 {
		return c.Source.Problem("the server refused it: "+message, remedyFor(status))
	}
	return problems
}

func explainCause(c *Change, cause metav1.StatusCause) problem.Problem {
	field := strings.TrimPrefix(cause.Field, ".")
	text := withoutValue(cause.Message, c.Kind.GroupKind() == workload.Secret)
	remedy := "correct the template"
	switch {
	case cause.Type == metav1.CauseTypeFieldManagerConflict:
		remedy = "take the field out of the template, or take it over with --force-conflicts"
	case c.Live != nil && immutableWords.MatchString(text):
		remedy = "undo the change, or let kdeploy delete and recreate the object with the annotation kdeploy/deploy-method-override: replace-force"
	}
	if field != "" && field != "patch" && field != "<nil>" {
		text = field + ": " + text
	}
	return c.Source.Problem(text, remedy, fieldPath(field)...)
}

func remedyFor(status *apierrors.StatusError) string {
	switch message := status.Status().Message; {
	case apierrors.IsForbidden(status) && strings.Contains(message, " cannot "):
		return "grant this account the right, or take the object out of the templates"
	case apierrors.IsConflict(status):
		return "something else keeps changing it; deploy again"
	case status.Status().Code >= 500 || apierrors.IsTooManyRequests(status):
		return "deploy again when the cluster is well"
	}
	return "change the template, or the rule of the cluster that it breaks"
}

// withoutValue drops the value that a validation message quotes, if it is long or secret.
func withoutValue(message string, secret bool) string {
	introducer := valueIntroducer.FindString(message)
	if introducer == "" {
		return message
	}
	rest := message[len(introducer):]
	length := valueLength(rest)
	if !secret && length <= longestValue {
		return message
	}
	if reason := strings.TrimPrefix(rest[length:], ": "); reason != "" {
		return reason
	}
	return strings.TrimSuffix(introducer, ": ")
}

// valueLength measures the value with which text starts: quoted, JSON, or in Go's notation.
func valueLength(text string) int {
	if quoted, err := strconv.QuotedPrefix(text); err == nil {
		return len(quoted)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.Decode(new(json.RawMessage)) == nil {
		return int(decoder.InputOffset())
	}
	if end := strings.LastIndex(text, "}: "); end >= 0 {
		return end + 1
	}
	if end := strings.LastIndex(text, ": "); end >= 0 {
		return end
	}
	return len(text)
}

// fieldPath splits "spec.ports[0].name" or "data[tls.key]" into its steps.
func fieldPath(field string) []string {
	var path []string
	for _, match := range pathPart.FindAllStringSubmatch(field, -1) {
		path = append(path, match[1]+match[2])
	}
	return path
}
