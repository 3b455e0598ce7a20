package verdict

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/kdeploy/kdeploy/internal/stack"
)

// criteria are the value of instance-rollout-conditions.
type criteria struct {
	Success []criterion `json:"success_conditions"`
	Failure []criterion `json:"failure_conditions"`
}

type criterion struct {
	Path        string          `json:"path"`
	Value       json.RawMessage `json:"value"`
	Message     string          `json:"custom_error_msg"`
	MessagePath string          `json:"error_msg_path"`
}

// HasConditions reports whether a CRD's annotations say how to judge its instances.
func HasConditions(definition map[string]string) bool {
	_, found := stack.InstanceRolloutConditions.In(definition)
	return found
}

// CheckConditions says what is wrong with a value of instance-rollout-conditions.
func CheckConditions(text string) error {
	_, err := parseCriteria(text)
	return err
}

func parseCriteria(text string) (criteria, error) {
	if strings.TrimSpace(text) == "true" {
		const readiness, failure = `$.status.conditions[?(@.type == "Ready")]`, `$.status.conditions[?(@.type == "Failed")]`
		isTrue := json.RawMessage(`"True"`)
		return criteria{
			Success: []criterion{{Path: readiness + ".status", Value: isTrue}},
			Failure: []criterion{{Path: failure + ".status", Value: isTrue, MessagePath: failure + ".message"}},
		}, nil
	}
	var parsed criteria
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		return criteria{}, fmt.Errorf("it is not a JSON object with lists of conditions: %w", err)
	}
	if len(parsed.Success) == 0 {
		return criteria{}, errors.New("success_conditions is missing or empty")
	}
	for _, each := range slices.Concat(parsed.Success, parsed.Failure) {
		if each.Path == "" || each.Value == nil {
			return criteria{}, errors.New("a condition lacks its path or its value")
		}
		for _, path := range []string{each.Path, cmp.Or(each.MessagePath, each.Path)} {
			if _, err := parsePath(path); err != nil {
				return criteria{}, fmt.Errorf("%s is not a supported JSONPath: %w", path, err)
			}
		}
	}
	return parsed, nil
}

func parsePath(path string) (*jsonpath.JSONPath, error) {
	if containsAny(path, "&&", "||") {
		return nil, errors.New("a filter can hold only one comparison")
	}
	if !strings.HasPrefix(path, "$") && !strings.HasPrefix(path, ".") {
		path = "." + path
	}
	parsed := jsonpath.New("").AllowMissingKeys(true)
	return parsed, parsed.Parse("{" + path + "}")
}

// firstMatch is the first value at path, or nil.
func firstMatch(object *unstructured.Unstructured, path string) any {
	parsed, err := parsePath(path)
	if err != nil {
		return nil
	}
	found, err := parsed.FindResults(object.Object)
	if err != nil || len(found) == 0 || len(found[0]) == 0 || !found[0][0].IsValid() {
		return nil
	}
	return found[0][0].Interface()
}

// holds compares through JSON, so that 1 equals 1.0 but not "1".
func (c criterion) holds(object *unstructured.Unstructured) bool {
	var found, wanted any
	encoded, err := json.Marshal(firstMatch(object, c.Path))
	return err == nil && json.Unmarshal(encoded, &found) == nil && json.Unmarshal(c.Value, &wanted) == nil && reflect.DeepEqual(found, wanted)
}

func customResource(subject Subject, _ View) Verdict {
	object := subject.Object
	text, _ := stack.InstanceRolloutConditions.In(subject.Definition)
	wanted, err := parseCriteria(text)
	if err != nil {
		return failed("its definition's rollout conditions are invalid: %v", err)
	}
	if !isCurrent(object) {
		verdict := unobserved(object.GetGeneration())
		verdict.Notes = []string{"rollout conditions count only once status.observedGeneration equals metadata.generation"}
		return verdict
	}
	var failures []string
	for _, each := range wanted.Failure {
		if each.holds(object) {
			failures = append(failures, each.failure(object))
		}
	}
	if len(failures) > 0 {
		return failed("%s", strings.Join(failures, "; "))
	}
	for _, each := range wanted.Success {
		if !each.holds(object) {
			return waiting("%s is not yet %s", each.Path, each.Value)
		}
	}
	return ready("its rollout conditions are met")
}

func (c criterion) failure(object *unstructured.Unstructured) string {
	var reported string
	if c.MessagePath != "" {
		reported, _ = firstMatch(object, c.MessagePath).(string)
	}
	return oneLine(cmp.Or(c.Message, reported, fmt.Sprintf("%s is %s", c.Path, c.Value)))
}

// isCurrent accepts the generation from the status or, failing that, from all of its conditions.
func isCurrent(object *unstructured.Unstructured) bool {
	if observed, reported := observedGeneration(object); reported {
		return observed >= object.GetGeneration()
	}
	all := conditionsOf(object)
	return len(all) > 0 && !slices.ContainsFunc(all, func(c condition) bool { return c.ObservedGeneration < object.GetGeneration() })
}
