package verdict

import (
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
)

func TestContainerRestartRules(t *testing.T) {
	rule := func(operator string) string {
		return `restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: ` + operator + `, values: [42]}}]`
	}
	for _, c := range []struct {
		podPolicy, container, exitCode string
		status                         result.Status
	}{
		{"Never", rule("In"), "42", result.Waiting},
		{"Never", rule("In"), "1", result.Failed},
		{"Never", rule("NotIn"), "1", result.Waiting},
		{"Never", rule("NotIn"), "42", result.Failed},
		{"Never", "restartPolicy: OnFailure", "1", result.Waiting},
		{"Never", "", "1", result.Failed},
		{"OnFailure", "", "1", result.Waiting},
		{"OnFailure", "restartPolicy: Never", "1", result.Failed},
		{"Always", "restartPolicy: OnFailure", "0", result.Failed},
	} {
		t.Run(c.podPolicy+" "+c.container+" "+c.exitCode, func(t *testing.T) {
			w := fromYAML(t, `{apiVersion: v1, kind: Pod, spec: {restartPolicy: `+c.podPolicy+`, containers: [{name: app, `+c.container+`}]},
				status: {phase: Running, containerStatuses: [{name: app, state: {terminated: {exitCode: `+c.exitCode+`}}}]}}`)
			expect(t, w.judge(), c.status, "exit code "+c.exitCode)
		})
	}
}

func TestErrorsOfCRIO(t *testing.T) {
	for state, faults := range map[string]int{
		`{reason: ImageInspectError, message: "short name mode is enforcing, but image name app:1 returns ambiguous list"}`: 1,
		`{reason: ImageInspectError, message: "context deadline exceeded"}`:                                                 0,
		`{reason: CreateContainerError, message: "requests that are timing out in CRI-O due to system load"}`:               0,
	} {
		w := fromYAML(t, `{apiVersion: v1, kind: Pod, status: {containerStatuses: [{name: app, state: {waiting: `+state+`}}]}}`)
		if got := w.judge().Faults; len(got) != faults {
			t.Errorf("%s: got faults %v, want %d", state, got, faults)
		}
	}
}
