package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/redact"
	"github.com/kdeploy/kdeploy/internal/result"
)

const canary = "hunter2-canary"

var web = result.Ref{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}

func newReporter(t *testing.T) (r *Reporter, out, err *strings.Builder) {
	out, err = &strings.Builder{}, &strings.Builder{}
	r = &Reporter{Out: Stream{Writer: out}, Err: Stream{Writer: err}, Redactor: &redact.Redactor{}}
	r.Redactor.Add(canary)
	t.Cleanup(func() { r.Finish(&result.Result{}) })
	return r, out, err
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// failureWithText is a failed deploy with text in every field that can hold text from a manifest, a server or a log.
func failureWithText(text string) *result.Result {
	return &result.Result{
		Command: "deploy", Addresses: []string{text}, Errors: problem.List{{File: "a.yaml", Line: 3, Cause: text, Remedy: text}},
		Resources: []result.Resource{{Ref: web, Action: result.Configured, Diff: " " + text + "\n", Health: result.Health{
			Status: result.Failed, Message: text, Notes: []string{text}, Events: []string{text},
			Logs: []result.Log{{Pod: "web-1", Container: "main", Lines: []string{text}}},
		}}},
	}
}

// allViews shows text as progress and in every view of a result.
func allViews(t *testing.T, text string) (terminal, markdown string) {
	r, out, err := newReporter(t)
	r.Note(text)
	r.Warn(text)
	r.Logged("web-1", text)
	r.Judged(web, result.Health{Status: result.Waiting, Message: text})
	res := r.Finish(failureWithText(text))
	r.Text(res)
	res.Command = "diff"
	r.Text(res)
	if failure := r.JSON(res); failure != nil {
		t.Fatal(failure)
	}
	return out.String() + err.String(), Markdown(res)
}

func TestNoViewShowsASecret(t *testing.T) {
	for _, text := range []string{"is " + canary, "is hunter2-\x1b[31mcanary"} {
		terminal, markdown := allViews(t, text)
		if all := terminal + markdown; strings.Contains(all, "hunter2") || !strings.Contains(all, "is "+redact.Masked) {
			t.Errorf("%q is not masked:\n%s", text, all)
		}
	}
}

func TestNoViewPassesOnControlCharacters(t *testing.T) {
	terminal, markdown := allViews(t, "a\x1b[2Jb\x1b]0;title\x07c\rd\x08\u202e\u0085\xffe")
	if all := terminal + markdown; strings.ContainsFunc(all, isControl) || strings.Contains(all, "\xff") || !strings.Contains(all, "abc") {
		t.Errorf("control characters came through: %q", all)
	}
}

func TestNoViewIssuesAWorkflowCommand(t *testing.T) {
	for _, text := range []string{"::add-mask::x", "  ::stop-commands::x", "a\n::error::x", "a\r::error::x", "a ##[error]x", "##vso[task.complete]x"} {
		terminal, _ := allViews(t, text)
		for line := range strings.Lines(terminal) {
			if strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") || strings.Contains(line, "##vso[") {
				t.Errorf("%q yields the command %q", text, line)
			}
		}
	}
}

func TestGitHubAnnotationsEscapeTheirText(t *testing.T) {
	r, _, err := newReporter(t)
	r.AnnotateForGitHub(&result.Result{Errors: problem.List{
		{File: "/repo/app/a,b:c.yaml", Line: 7, Object: "Service/web", Cause: "100% wrong", Remedy: "mend it"},
		{Cause: "no file, so no annotation"},
	}}, "/repo")
	equal(t, err.String(), "::error file=app/a%2Cb%3Ac.yaml,line=7::Service/web: 100%25 wrong; mend it\n")
}

func TestJSONHasEveryPromisedFieldEvenWhenEmpty(t *testing.T) {
	r, out, _ := newReporter(t)
	if err := r.JSON(r.Finish(&result.Result{Command: "deploy"})); err != nil {
		t.Fatal(err)
	}
	equal(t, strings.Join(strings.Fields(out.String()), ""),
		`{"version":1,"command":"deploy","result":"success","namespace":"","selector":"","labels":{},"resources":[],"errors":[]}`)
}

func TestJSONKeepsTextThatLooksLikeACommand(t *testing.T) {
	r, out, _ := newReporter(t)
	var read result.Result
	if err := r.JSON(r.Finish(failureWithText("##[x] <b>"))); err != nil || json.Unmarshal([]byte(out.String()), &read) != nil {
		t.Fatalf("no JSON: %v\n%s", err, out)
	}
	equal(t, read.Resources[0].Message, "##[x] <b>")
}

func manyResources(n int, action result.Action) (resources []result.Resource) {
	for i := range n {
		resources = append(resources, result.Resource{Ref: result.Ref{Kind: "ConfigMap", Name: fmt.Sprintf("%s-%d", action, i)}, Action: action})
	}
	return resources
}

func TestASuccessFitsOneScreenAtAnySize(t *testing.T) {
	for _, n := range []int{1, 3, 4, 5, 6, 17, 18, 19, 2000} {
		r, out, _ := newReporter(t)
		res := &result.Result{Command: "deploy", Resources: []result.Resource{{Ref: web, Action: result.Kept, Health: result.Health{Message: "it is shared"}}}}
		for _, action := range []result.Action{result.Created, result.Configured, result.Replaced, result.Unchanged, result.Pruned} {
			res.Resources = append(res.Resources, manyResources(n, action)...)
		}
		r.Text(r.Finish(res))
		lines := strings.Split(strings.TrimSpace(out.String()), "\n")
		if len(lines) > 24 || !strings.Contains(out.String(), "it is shared") || !strings.Contains(out.String(), "ConfigMap/pruned-0") {
			t.Errorf("%d of each take %d lines, or leave something out:\n%s", n, len(lines), out)
		}
		equal(t, lines[len(lines)-1], fmt.Sprintf("Result: SUCCESS: %[1]d created, %[1]d configured, %[1]d replaced, %[1]d unchanged, %[1]d pruned, 1 kept", n))
	}
}

func TestADryRunNamesEveryDeletion(t *testing.T) {
	r, out, _ := newReporter(t)
	r.Text(r.Finish(&result.Result{Command: "destroy", DryRun: true, Resources: manyResources(100, result.Pruned)}))
	if named := strings.Count(out.String(), "ConfigMap/pruned-"); named != 100 {
		t.Errorf("%d of 100 are named:\n%s", named, out)
	}
}

func TestASilentWaitIsBrokenByAReminder(t *testing.T) {
	r, _, err := newReporter(t)
	r.Judged(web, result.Health{Status: result.Waiting, Message: "0 of 2 available"})
	r.mutex.Lock()
	defer r.mutex.Unlock()
	start := r.lastLine
	r.showWaiting(start.Add(29 * time.Second))
	r.showWaiting(start.Add(30 * time.Second))
	equal(t, err.String(), "  waiting    Deployment/web: 0 of 2 available\n  still waiting for Deployment/web (30s): 0 of 2 available\n")
}

func TestATerminalGetsALiveViewThatIsErasedAgain(t *testing.T) {
	r, _, err := newReporter(t)
	r.Err.Live, r.stopped = true, true // stopped, so that only this test draws
	r.Judged(web, result.Health{Status: result.Waiting, Message: "0 of 2 available"})
	r.showWaiting(r.waiting[web].since.Add(3 * time.Second))
	r.Judged(web, result.Health{Status: result.Ready, Message: "2 of 2 available"})
	equal(t, err.String(), "  waiting    Deployment/web (3s): 0 of 2 available\n\x1b[A\r\x1b[J  ready      Deployment/web: 2 of 2 available\n")
}

func TestAWarningIsShownOnce(t *testing.T) {
	r, _, err := newReporter(t)
	r.Warn("deprecated")
	r.Warn("deprecated")
	equal(t, err.String(), "warning: deprecated\n")
	equal(t, strings.Join(r.Finish(&result.Result{}).Warnings, "|"), "deprecated")
}

func TestOneLogNamesEveryWriteOnceAndOnlyLongWaits(t *testing.T) {
	r, out, err := newReporter(t)
	r.OneLog, r.stopped = true, true
	r.Note("Plan")
	r.Judged(web, result.Health{Status: result.Waiting, Message: "0 of 2 available"})
	r.showWaiting(r.waiting[web].since.Add(usualWait))
	r.Judged(web, result.Health{Status: result.Ready})
	equal(t, err.String(), "Plan\n  still waiting for Deployment/web (10s): 0 of 2 available\n")
	res := &result.Result{Command: "deploy", Resources: manyResources(100, result.Pruned)}
	for _, resource := range res.Resources {
		r.Acted(resource.Ref, resource.Action)
	}
	r.Text(r.Finish(res))
	equal(t, fmt.Sprint(strings.Count(out.String()+err.String(), "ConfigMap/pruned-")), "100")
}

func TestLongNamesKeepTheColumns(t *testing.T) {
	r, out, _ := newReporter(t)
	res := &result.Result{Command: "deploy", Resources: manyResources(2, result.Created)}
	res.Resources[0].Name, res.Resources[0].Message, res.Resources[1].Message = strings.Repeat("a", 63), "exists", "exists"
	r.Text(r.Finish(res))
	lines := strings.Split(out.String(), "\n")
	if column := strings.Index(lines[0], "exists"); column < 0 || strings.Index(lines[1], "exists") != column {
		t.Errorf("the messages are missing, or not in one column:\n%s", out)
	}
}
