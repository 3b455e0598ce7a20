package stacks_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestEveryCommandPrintsOneJSONDocument(t *testing.T) {
	h := harness.New(t)
	args := stackOf(h, "branch=a", harness.ConfigMap("settings"))
	h.Run("deploy", args...).Succeeds()
	denied, _ := h.WithProxy(func(proxy.Request) proxy.Action { return proxy.Status(http.StatusUnauthorized) })

	for _, command := range [][]string{
		with([]string{"diff"}, args...),
		{"list", "-l", "branch=a"},
		{"status", "-l", "branch=a"},
		{"label", "-l", "branch=a", "--labels", "team=x"},
		{"gc", "-l", "branch=a", "--yes"},
		{"destroy", "-l", "branch=a", "--yes"},
	} {
		verb, flags := command[0], inJSON(command[1:]...)
		expectDocument(t, h.Run(verb, with([]string{"--no-such-flag"}, flags...)...).Fails(), verb, "failure")
		expectDocument(t, denied.Run(verb, flags...).Fails(), verb, "failure")

		document := expectDocument(t, h.Run(verb, flags...).Succeeds(), verb, "success")
		check.Equal(t, verb+"'s stack", []any{document["namespace"], document["selector"]}, []any{h.Namespace, "branch=a"})
		if _, isList := document["stacks"].([]any); !isList && (verb == "list" || verb == "gc") {
			t.Fatalf("%s should give a list of stacks: %v", verb, document)
		}
	}
}

// expectDocument checks the JSON field names that scripts use, so it does not decode into result.Result.
func expectDocument(t *testing.T, output *harness.Output, command, outcome string) (document map[string]any) {
	t.Helper()
	check.NoError(t, json.Unmarshal([]byte(output.Stdout), &document))
	errors, hasErrors := document["errors"].([]any)
	_, hasResources := document["resources"].([]any)
	if document["version"] != 1.0 || document["command"] != command || document["result"] != outcome ||
		!hasResources || !hasErrors || (len(errors) == 0) != (outcome == "success") {
		t.Fatalf("want the document of a %s\n%s", outcome, output)
	}
	return document
}
