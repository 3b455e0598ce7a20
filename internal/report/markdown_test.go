package report

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/kdeploy/kdeploy/internal/result"
)

func TestMarkdownOfADeploy(t *testing.T) {
	equal(t, Markdown(&result.Result{
		Command: "deploy", Outcome: result.Success, Namespace: "staging", Selector: "branch=login",
		Addresses: []string{"https://login.example.com/", "10.0.0.1:80"}, Expires: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC),
		Resources: append(manyResources(1, result.Unchanged),
			result.Resource{Ref: web, Action: result.Configured, Diff: "-a\n+b\n", Health: result.Health{Status: result.Ready, Message: "2 of 2"}}),
	}), strings.ReplaceAll(`### ✅ kdeploy deploy: success

Stack 'branch=login' · Namespace 'staging' · 1 configured, 1 unchanged · Expires 2030-01-02T03:04:05Z

**Addresses**

- <https://login.example.com/>
- '10.0.0.1:80'

| Object | Outcome | Detail |
| --- | --- | --- |
| 'Deployment/web' | 'configured' | '2 of 2' |

<details><summary>Diff</summary>

'''diff
-a
+b
'''

</details>
`, "'", "`"))
}

func TestMarkdownKeepsOtherPeoplesTextAsCode(t *testing.T) {
	const text = "```` | </details> @team [x](http://e) <img>"
	_, markdown := allViews(t, text)
	fenced := false
	for line := range strings.Lines(markdown) {
		if strings.HasPrefix(line, "`````") && !strings.Contains(line, " ") {
			fenced = !fenced
		}
		pieces := strings.Split(line, "`````")
		for outside := 0; outside < len(pieces) && !fenced; outside += 2 {
			if strings.Contains(pieces[outside], "@team") {
				t.Errorf("it is not code in %q", line)
			}
		}
		if !fenced && strings.HasPrefix(line, "| ") && strings.Count(line, "|") != 4 {
			t.Errorf("it adds a column to %q", line)
		}
	}
	if fenced || strings.Count(markdown, "@team") < 9 {
		t.Errorf("a block is left open, or the text is missing:\n%s", markdown)
	}
}

func TestMarkdownIsCutToFitAndStaysWellFormed(t *testing.T) {
	res := failureWithText(strings.Repeat("é", 5000))
	res.Outcome = result.Failure
	res.Resources[0].Logs[0].Lines = strings.Fields(strings.Repeat("a-line-of-the-log ", 9000))
	for _, resource := range manyResources(5000, result.Created) {
		resource.Diff = strings.Repeat("+a line of the diff\n", 50)
		res.Resources = append(res.Resources, resource)
	}
	markdown := Markdown(res)
	if len(markdown) > markdownLimit || len(markdown) < markdownLimit-longestLine || !utf8.ValidString(markdown) {
		t.Errorf("it has %d bytes, or cuts a character in two", len(markdown))
	}
	if strings.Count(markdown, "\n```")%2 != 0 || !strings.HasSuffix(markdown, "</details>\n"+cutNote) {
		t.Errorf("a block is left open: …%s", markdown[len(markdown)-200:])
	}
	for _, part := range []string{"kdeploy deploy: failure", "Deployment/web failed", "ConfigMap/created-0", "+a line of the diff"} {
		if !strings.Contains(markdown, part) {
			t.Errorf("%q was crowded out", part)
		}
	}
}
