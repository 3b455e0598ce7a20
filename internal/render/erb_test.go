package render

import (
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/problem"
)

func TestERB(t *testing.T) {
	wantOutput(t, erbFile, map[string]string{
		`<%= branch %> <%=db["host"]%> <%= db[:port] %> <%= list[-1] %>`: "login pg 5432 b",
		"<%= none %>|<%= ratio %>|<%= list %>|<%= 'it\\'s' %>":           `|1.0|["a","b"]|it's`,
		"a\n  <%- # note -%>\r\nb <%# x\ny %>\n<%= branch -%>\nc":        "a\nb \nloginc",
		"<%%= branch %> {{ .x }} 100%":                                   "<%= branch %> {{ .x }} 100%",
	})
}

func TestERBProblems(t *testing.T) {
	cases := map[string]string{
		"\n<%= brnach %>\n<%= other %>": `a.yaml.erb:3: binding "other" is not set`,
		`<%= db["hots"] %>`:             `binding "db.hots" is not set; did you mean "host"?`,
		`<%= db[password] %>`:           `binding "db[password]" is not set`,
		`<%= list[2] %>`:                `binding "list.2" is not set`,
		`<%= password["a"] %>`:          "password is a string",
		"<%= current_sha %>":            "pass --current-sha",
		"\n<%= branch":                  ":2: <% is not closed",
	}
	for _, ruby := range []string{
		"<% if branch %>", "<% list.each do |x| %>", "<%= branch.upcase %>", `<%= ENV["HOME"] %>`, `<%= "#{branch}" %>`,
		"<%= a || b %>", "<%= 1 + 1 %>", "<%= %>", "<% # a\nexit %>", `<%= f("` + canary + `") %>`, "<%= " + strings.Repeat("[", 100_000) + " %>",
	} {
		cases["a\n"+ruby] = "a.yaml.erb:2: this tag holds Ruby that kdeploy does not run; " + rubyRemedy
	}
	wantProblems(t, erbFile, cases)
}

func FuzzERB(f *testing.F) {
	for _, seed := range []string{`a <%= db["host"] -%>` + "\n", `<%= partial("a", b: [1, {c: 'd'}]) %>`, "<%# a %><%% <%- %>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		source, err := renderText(t, erbFile, text)
		if !strings.Contains(text, "<%") && (err != nil || string(source.Text) != text) {
			t.Fatalf("text without tags became %q, %v", source.Text, err)
		}
		for _, each := range problem.From(err) {
			if each.Line < 1 || each.Line > 1+strings.Count(text, "\n") {
				t.Fatalf("%v is at no line of the text", each)
			}
		}
	})
}
