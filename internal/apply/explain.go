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
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/kubectl/pkg/scheme"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/problem"
)

// longestValue is the most of a rejected value that is worth showing. The server may quote a whole object.
const longestValue = 80

const immutableRemedy = "undo the change, or let kdeploy delete and recreate the object with the annotation kdeploy/deploy-method-override: replace-force"

var (
	unknownField    = regexp.MustCompile(`unknown field "([^"]+)"|\.(\S+): field not declared in schema`)
	immutableWords  = regexp.MustCompile(`immutable|may not change|cannot change|updates to statefulset spec|may not be updated|can not be less than`)
	mistypedField   = regexp.MustCompile(`cannot unmarshal (\w+)(?: \S+)? into Go struct field \w*\.(\S+) of type (\S+)`)
	mistypedOnApply = regexp.MustCompile(`\.(\S+): expected (\w+)(?: \([^)]*\))?, got `)
	valueIntroducer = regexp.MustCompile(`^(Invalid|Unsupported|Duplicate) value: `)
)

func isImmutable(err error) bool {
	return apierrors.IsInvalid(err) && immutableWords.MatchString(err.Error())
}

// Explain turns the server's refusal of a change into problems at the template's lines.
func Explain(change Change, err error) error {
	c := &change
	status, fromServer := errors.AsType[*apierrors.StatusError](err)
	if _, worded := errors.AsType[problem.Problem](err); worded || err == nil {
		return err
	}
	if !fromServer {
		return fmt.Errorf("%s: %w", c.Ref(), err)
	}
	message := status.Status().Message
	var problems problem.List
	// Only the tail is searched, since the quoted object before it may hold any text.
	for _, match := range unknownField.FindAllStringSubmatch(message[max(strings.LastIndex(message, "strict decoding error"), 0):], -1) {
		field := withIndexes(c.Source.Object, match[1]+match[2])
		problems = append(problems, c.Source.Problem(fmt.Sprintf("unknown field %q", field), "correct its name or its indentation, or remove it", fieldPath(field)...))
	}
	if match := mistypedField.FindStringSubmatch(message); match != nil {
		problems = append(problems, explainMistyped(c, match[2], match[1], match[3]))
	}
	for _, match := range mistypedOnApply.FindAllStringSubmatch(message, -1) {
		field := withIndexes(c.Source.Object, match[1])
		problems = append(problems, c.Source.Problem(fmt.Sprintf("%s: the server expects %s here", field, plainType(match[2])), "correct the value", fieldPath(field)...))
	}
	if strings.Contains(message, "quantities must match") || strings.Contains(message, "quantity's suffix") {
		if field, found := findBadQuantity(c.Source.Object, ""); found {
			problems = append(problems, c.Source.Problem(field+": it is not a quantity", "write a number and a unit, such as 500m, 512Mi or 1G", fieldPath(field)...))
		}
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

// checkTypes finds a value of the wrong type in a built-in kind. Refusing a patch for that, the
// server names no field.
func checkTypes(c *Change) error {
	if typed, err := scheme.Scheme.New(c.Kind.GroupVersionKind); err == nil {
		text, _ := json.Marshal(c.desired.Object) // it was decoded from JSON
		if match := mistypedField.FindStringSubmatch(fmt.Sprint(utiljson.Unmarshal(text, typed))); match != nil {
			return explainMistyped(c, match[2], match[1], match[3])
		}
	}
	return nil
}

// explainMistyped words a decoding error, given the field, its JSON type and the Go type that it should have.
func explainMistyped(c *Change, field, got, goType string) problem.Problem {
	if exact, found := findMistyped(c.Source.Object, "", fieldPath(field), got); found {
		field = exact
	}
	remedy := "correct the value"
	if goType == "string" {
		remedy = "put the value in quotes"
	}
	return c.Source.Problem(fmt.Sprintf("%s: the server expects %s here, not %s", field, plainType(goType), plainType(got)), remedy, fieldPath(field)...)
}

// plainType names a Go or JSON type as YAML's users know it.
func plainType(name string) string {
	switch {
	case name == "string" || name == "number" || name == "list" || name == "map":
		return "a " + name
	case name == "numeric":
		return "a number"
	case name == "bool" || name == "boolean":
		return "true or false"
	case strings.HasPrefix(name, "int"):
		return "a whole number"
	case name == "array" || strings.HasPrefix(name, "[]"):
		return "a list"
	case name == "object" || strings.HasPrefix(name, "map["):
		return "a map"
	}
	return "a value of type " + name
}

func explainCause(c *Change, cause metav1.StatusCause) problem.Problem {
	field := withIndexes(c.Source.Object, strings.TrimPrefix(cause.Field, "."))
	text := withoutValue(cause.Message, c.Kind.GroupKind() == kube.Secret)
	remedy := "correct the template"
	switch {
	case cause.Type == metav1.CauseTypeFieldManagerConflict:
		remedy = "take the field out of the template, or take it over with --force-conflicts"
	case c.Live != nil && immutableWords.MatchString(text):
		remedy = immutableRemedy
		before, after := c.States()
		field = findChanged(before.Object, after.Object, field, text)
	}
	if field != "" && field != "patch" && field != "<nil>" {
		text = field + ": " + text
	}
	return c.Source.Problem(text, remedy, fieldPath(field)...)
}

func remedyFor(status *apierrors.StatusError) string {
	switch message := status.Status().Message; {
	case apierrors.IsForbidden(status) && strings.Contains(message, " cannot "):
		return "grant this user the permission, or take the object out of the templates"
	case apierrors.IsConflict(status):
		return "something else keeps changing it; deploy again"
	case strings.HasPrefix(message, "failed to create typed patch") || strings.HasPrefix(message, "failed to convert new object"):
		return "correct the template" // server-side apply calls these internal errors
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
