package apply

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) (object map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestLongAndSecretValuesAreLeftOut(t *testing.T) {
	long := strings.Repeat("x", longestValue)
	for _, c := range []struct {
		message string
		secret  bool
		want    string
	}{
		{`Invalid value: -1: must be positive`, false, `Invalid value: -1: must be positive`},
		{`Required value`, true, `Required value`},
		{`Invalid value: "pass: word": too short`, true, `too short`},
		{`Duplicate value: "password"`, true, `Duplicate value`},
		{`Invalid value: {"a":"}: ` + long + `"}: field is immutable`, false, `field is immutable`},
		{`Invalid value: core.PodSpec{Name:"` + long + `"}: field is immutable`, false, `field is immutable`},
	} {
		if got := withoutValue(c.message, c.secret); got != c.want {
			t.Errorf("%s\nbecomes %q, want %q", c.message, got, c.want)
		}
	}
}

func TestKeyedPathsBecomeIndexes(t *testing.T) {
	object := parse(t, "spec: {containers: [{name: a}, {name: b.c, ports: [{port: 53, protocol: UDP}, {port: 53}]}]}")
	for field, want := range map[string]string{
		`spec.containers[name="b.c"].ports[port=53,protocol="TCP"].x`: "spec.containers[1].ports[1].x",
		`spec.containers[name="gone"].image`:                          `spec.containers[name="gone"].image`,
		"spec.containers[1].image":                                    "spec.containers[1].image",
	} {
		if got := withIndexes(object, field); got != want {
			t.Errorf("%s becomes %s, want %s", field, got, want)
		}
	}
}

func TestMistypedValueIsFoundInListsAndMaps(t *testing.T) {
	object := parse(t, "spec: {env: [{value: a}, {value: 1}], selector: {a: x, b.c/d: true}, ports: {port: 80}}")
	for _, c := range []struct{ field, jsonType, want string }{
		{"spec.env.value", "number", "spec.env[1].value"},
		{"spec.selector", "bool", "spec.selector[b.c/d]"},
		{"spec.ports", "object", "spec.ports"},
		{"spec.absent", "string", ""},
	} {
		if got, _ := findMistyped(object, "", fieldPath(c.field), c.jsonType); got != c.want {
			t.Errorf("the %s in %s is at %q, want %q", c.jsonType, c.field, got, c.want)
		}
	}
}

func TestImmutableFieldIsNarrowedToWhatChanged(t *testing.T) {
	before := parse(t, "spec: {replicas: 1, serviceName: a, claims: [{size: 1}]}")
	for after, want := range map[string]string{
		"spec: {replicas: 2, serviceName: b, claims: [{size: 1}]}": "spec.serviceName",
		"spec: {replicas: 2, serviceName: a, claims: [{size: 2}]}": "spec.claims[0].size",
		"spec: {replicas: 1, serviceName: a, claims: []}":          "spec.claims",
		"spec: {replicas: 1, claims: [{size: 1}]}":                 "spec.serviceName",
		"spec: {replicas: 2, serviceName: a, claims: [{size: 1}]}": "spec",
	} {
		if got := findChanged(before, parse(t, after), "spec", "fields other than 'replicas' are forbidden"); got != want {
			t.Errorf("%s changes %s, want %s", after, got, want)
		}
	}
}
