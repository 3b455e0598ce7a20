package render

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func link(t *testing.T, target, name string) {
	t.Helper()
	if err := os.Symlink(target, name); err != nil {
		t.Fatal(err)
	}
}

func TestFind(t *testing.T) {
	files := map[string]string{"d/web": "apiVersion: v1\nkind: Pod", "d/README.md": "apiVersion kind"}
	for _, path := range []string{
		"d/B.YAML", "d/a é.yml.erb", "d/c.json.gotmpl", "d/secrets.ejson.tmpl", "d/other.ejson", "d/e.yaml.j2", "d/._B.YAML",
		"d/partials/p.yaml", "d/sub/s.yaml", "d/.git/x.json", "d/docs/notes.txt", "y.yaml", "z.yaml", "linked.yaml",
	} {
		files[path] = ""
	}
	inTree(t, files)
	link(t, "../linked.yaml", "d/l.yaml")
	link(t, "..", "d/sub/up")
	const top = "d/B.YAML|d/a é.yml.erb|d/c.json.gotmpl|d/l.yaml|d/secrets.ejson.tmpl"
	for name, c := range map[string]struct {
		paths         []string
		recursive     bool
		taken, warned string
	}{
		"order":     {[]string{"z.yaml", "-", "d", "y.yaml", "./d/B.YAML"}, false, top + "|stdin|y.yaml|z.yaml", "d/e.yaml.j2|d/other.ejson|d/sub|d/web"},
		"recursive": {[]string{"d"}, true, top + "|d/sub/s.yaml", "d/e.yaml.j2|d/other.ejson|d/web"},
		"named too": {[]string{"d", "d/sub", "d/other.ejson"}, false, top + "|d/sub/s.yaml|d/other.ejson", "d/e.yaml.j2|d/web|d/sub/up"},
	} {
		found := Find(c.paths, c.recursive)
		var taken, warned []string
		for _, file := range found.Files {
			taken = append(taken, filepath.ToSlash(file.Path))
		}
		for _, warning := range found.Warnings {
			warned = append(warned, filepath.ToSlash(warning.File))
		}
		if diff := cmp.Diff([]string{c.taken, c.warned}, []string{strings.Join(taken, "|"), strings.Join(warned, "|")}); diff != "" || len(found.Problems) > 0 {
			t.Error(name, diff, found.Problems)
		}
	}
}

func TestFindRefuses(t *testing.T) {
	inTree(t, map[string]string{"empty/a.txt": "", "links/a.yaml": ""})
	link(t, "gone.yaml", "links/b.yaml")
	for path, want := range map[string]string{
		"": "a path is empty", "absent": "absent: cannot be read", "empty": "holds no manifests",
		"empty/a.txt": "does not say that it is a manifest", "links": "b.yaml: this is a broken link",
	} {
		if got := Find([]string{path}, false).Problems.Error(); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", path, got, want)
		}
	}
}
