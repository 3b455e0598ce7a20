package isolate_test

import (
	"cmp"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/isolate"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/test/support/check"
)

func forBranch(name string) isolate.Options {
	return isolate.Options{Name: name, Selector: stack.Selector{"branch": name}, Namespace: "staging"}
}

func caseFiles(t *testing.T) []string {
	t.Helper()
	files, err := filepath.Glob("testdata/*.yaml")
	check.NoError(t, err)
	if len(files) == 0 {
		t.Fatal("testdata has no cases")
	}
	return files
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	check.NoError(t, err)
	return string(text)
}

// load reads objects, and prepares them as Apply expects. Those under "# chart" count as a chart's.
func load(t testing.TB, text string, options isolate.Options) []*manifest.Object {
	t.Helper()
	objects, problems := manifest.Parse("app.yaml", []byte(text))
	if len(problems) > 0 {
		t.Fatalf("%v in\n%s", problems, text)
	}
	plain, _, _ := strings.Cut(text, "# chart")
	lastPlainLine := strings.Count(plain, "\n") + 1
	for _, object := range objects {
		object.FromChart = object.Line > lastPlainLine
		for _, path := range append([][]string{nil}, kube.TemplatePaths(kube.KindOf(object.Unstructured))...) {
			for key, value := range options.Selector {
				if owner := object.Map(path...); owner != nil && kube.MapAt(owner, "metadata", "labels")[key] == nil {
					kube.SetAt(owner, value, "metadata", "labels", key)
				}
			}
		}
		for key, value := range object.Map("stringData") {
			text, _ := value.(string)
			kube.SetAt(object.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", key)
		}
		delete(object.Object, "stringData")
	}
	return objects
}

func apply(t testing.TB, text string, options isolate.Options) isolate.Result {
	t.Helper()
	return isolate.Apply(load(t, text, options), options)
}

// find returns the object that is now Kind/name.
func find(t *testing.T, result isolate.Result, ref string) *manifest.Object {
	t.Helper()
	for _, object := range result.Objects {
		if object.Ref().String() == ref {
			return object
		}
	}
	t.Fatalf("there is no %s: %v", ref, cmp.Or(result.Problems.Error(), strings.Join(result.Changes, "\n")))
	return nil
}
