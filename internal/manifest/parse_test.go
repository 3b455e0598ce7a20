package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const (
	canary    = "hunter2canary"
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  motd: |\n    héllo\n"
)

func mustParse(t *testing.T, text string) []*Object {
	t.Helper()
	objects, problems := Parse("a.yaml", []byte(text))
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return objects
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(configMap, "\n", "\r\n"))
	want := mustParse(t, configMap)[0].Object
	for name, text := range map[string]string{
		"BOM":              "\ufeff" + configMap,
		"CRLF":             strings.ReplaceAll("---\n"+configMap+"---\n", "\n", "\r\n"),
		"CR":               strings.ReplaceAll("# a\n"+configMap, "\n", "\r"),
		"UTF-16":           utf16,
		"no final newline": strings.TrimSuffix(configMap, "\n"),
		"empty documents":  "# a\n---\n\n--- # b\n" + configMap + "...\n---\nnull\n---\n# c",
		"directive":        "%YAML 1.1\n---\n" + configMap,
		"joined files":     "# a\n\ufeff---\n" + configMap,
		"merge":            strings.Replace(configMap, "  name: a", "  <<: {name: b}\n  name: a", 1),
		"JSON":             "{\n\t\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\",\n\t\"metadata\": {\"name\": \"a\"}, \"data\": {\"motd\": \"h\\u00e9llo\\n\"}}",
		"typed list":       `{"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "a"}, "data": {"motd": "héllo\n"}}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			if got := mustParse(t, text); len(got) != 1 {
				t.Errorf("got %d objects", len(got))
			} else if diff := cmp.Diff(want, got[0].Object); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestObjectsKnowTheirLines(t *testing.T) {
	objects := mustParse(t, `# comment
---
kind: List
items:
- kind: Pod
  metadata: {generateName: task-}
  spec:
    containers:
    - name: a
    - name: b
      image: c
---
{"kind": "Secret",
 "metadata": {"name": "\ud83d\ude00"}}
{"kind": "AllowList"}
`)
	got := []string{
		objects[0].Problem("x", "").Error(),
		objects[0].Problem("x", "", "spec", "containers", "1", "image").Error(),
		objects[0].Problem("x", "", "spec", "containers", "7").Error(),
		objects[1].Problem("x", "", "metadata", "labels").Error(),
		objects[2].Problem("x", "").Error(),
	}
	want := []string{"a.yaml:5: Pod/task-*: x", "a.yaml:11: Pod/task-*: x", "a.yaml:8: Pod/task-*: x", "a.yaml:14: Secret/😀: x", "a.yaml:15: AllowList: x"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestBrokenTextIsPlacedAndNeverQuoted(t *testing.T) {
	const secret = "---\nkind: Secret\nmetadata:\n  name: s\nstringData:\n  a: b\n"
	for text, want := range map[string]string{
		secret + "\tc: $\n":                       "a.yaml:7: Secret/s: invalid YAML: the line is indented with a tab",
		secret + "  c: d\n e: $\n  f: g\n":        "a.yaml:8: Secret/s: invalid YAML: did not find expected key",
		secret + "  c: $: d\n  e: f\n":            "a.yaml:7: Secret/s: invalid YAML: mapping values are not allowed",
		secret + "  c: *$\n  e: f\n":              "a.yaml:7: Secret/s: invalid YAML: a value that begins with *",
		secret + "  c: \"$\n  d: e\n  f: \"g\"\n": "a.yaml:7: Secret/s: invalid YAML: a quote that opens on this line",
		secret + "  c: '$\n  d: e\n":              "a.yaml:7: Secret/s: invalid YAML: a quote that opens on this line",
		secret + "  $\n  d: e\n":                  "a.yaml:7: Secret/s: invalid YAML: could not find expected ':'",
		secret + "  c: !$\n":                      "a.yaml:7: Secret/s: a value that begins with !",
		secret + "  c: !!int $\n":                 "a.yaml:7: Secret/s: a value does not fit its !! tag",
		secret + "  c: {{ $ }}\n":                 "add .tmpl to the file's name",
		secret + "  a: $\n":                       `a.yaml:7: Secret/s: duplicate key "a"`,
		secret + "  c: {$, $}\n":                  "a.yaml:7: Secret/s: duplicate key in one map",
		secret + "  <<: $\n":                      "a.yaml:7: Secret/s: << is given a string",
		secret + "\u00a0\u00a0c: $\n":             "a.yaml:7: Secret/s: the line begins with an invisible character",
		secret + "  c: \xff$\n":                   "a.yaml:7: the text is not UTF-8",
		secret + "  c:\u00a0$\n  d: e\n":          "a no-break space follows a colon",
		secret + "```\n":                          "a.yaml:7: Secret/s: invalid YAML: the line is a Markdown fence",
		secret + "...\nkind: $\n":                 "a.yaml:8: ",
		secret + "=======\n  c: $\n":              "a.yaml:7: Secret/s: invalid YAML: the line is a merge conflict's marker",
		secret + "---\n$\n":                       "a.yaml:8: found a string where an object should be",
		"{\"a\": 1,\n \"b\": \"x\"$\"\n}":         "a.yaml:2: invalid JSON: unexpected character after object key:value pair",
		"{\"a\": 1,\n \"b\": \"$\n":               "a.yaml:2: invalid JSON",
		"{\"a\": 1,\n \"a\": \"$\"}":              `a.yaml:2: duplicate key "a"`,
		"kind: List\nitem: [$]\n":                 "a.yaml:1: the List has no list of items",
	} {
		_, problems := Parse("a.yaml", []byte(strings.ReplaceAll(text, "$", canary)))
		if got := problems.Error(); !strings.Contains(got, want) || strings.Contains(got, canary[:6]) {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestOneBrokenDocumentHidesNoOther(t *testing.T) {
	objects, problems := Parse("a.yaml", []byte("a: [\n---\n"+configMap+"---\nb: *c\n"))
	if len(objects) != 1 || len(problems) != 2 {
		t.Errorf("got %d objects, and %v", len(objects), problems)
	}
}

func TestLimits(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := range 60 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for name, c := range map[string]struct{ text, want string }{
		"alias bomb":        {laughs, "aliases expand beyond"},
		"long aliased text": {"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 100) + "]", "aliases expand beyond"},
		"alias cycle":       {"a: &a [*a]", "aliases expand beyond"},
		"deep YAML":         {"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "nested deeper"},
		"very deep YAML":    {"a: " + strings.Repeat("[", 10_001), "nested deeper"},
		"deep JSON":         {`{"a": ` + strings.Repeat("[", 300), "nested deeper"},
		"wide document":     {strings.Repeat("- a\n", maxPunctuation+1), "1,000,000 fields"},
		"many documents":    {strings.Repeat("---\na: b\n", MaxObjects+1), "20,000 objects"},
		"long List":         {"kind: List\nitems: [" + strings.Repeat("{},", MaxObjects+1) + "]", "20,000 objects"},
	} {
		if _, problems := Parse("a.yaml", []byte(c.text)); !strings.Contains(problems.Error(), c.want) {
			t.Errorf("%s: got %.200v, want %q", name, problems, c.want)
		}
	}
}

func TestFieldsOfAllDocumentsCountTogether(t *testing.T) {
	const fields = 5
	sources := []Source{{File: "a.yaml", Text: []byte("a: [1, 2]\n---\nb: {c: d}\n")}}
	for left, fits := range map[int64]bool{fields: true, fields - 1: false} {
		var used budget
		used.fields.Store(maxFields - left)
		_, err := parseWithin(&used, sources)
		if refused := err != nil && strings.HasPrefix(err.Error(), "a.yaml:") && strings.Contains(err.Error(), "limit of 2,000,000 fields"); refused == fits {
			t.Errorf("with room for %d of %d fields: %v", left, fields, err)
		}
	}
}

func TestReaderCountsAllInputTogether(t *testing.T) {
	reader := Reader{used: MaxBytes - 5}
	if _, err := reader.Stream("a", strings.NewReader("abc")); err != nil {
		t.Fatal(err)
	}
	if _, err := reader.Stream("b", strings.NewReader("abc")); err == nil || !strings.Contains(err.Error(), "b: the input is larger") {
		t.Errorf("got %v", err)
	}
}
