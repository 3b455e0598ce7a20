// Package docs checks the manual's links, and the tests that it cites. It needs no cluster.
package docs

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	codeSpan = regexp.MustCompile("`[^`]*`")
	// An inline link or image, a reference's definition, or an HTML attribute.
	link        = regexp.MustCompile(`(?:\]\(|^\[[^\]]+\]: +|\b(?:href|src)=")([^\s)"]+)`)
	heading     = regexp.MustCompile(`^#{1,6} +(.+)`)
	notInAnchor = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`)
)

// prose gives a page's lines, with those of code blocks left empty.
func prose(page []byte) []string {
	lines := strings.Split(string(page), "\n")
	fenced := false
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			fenced = !fenced
		}
		if fenced {
			lines[i] = ""
		}
	}
	return lines
}

// anchors names a page's headings as GitHub does.
func anchors(page []byte) (names []string) {
	for _, line := range prose(page) {
		if match := heading.FindStringSubmatch(strings.TrimSpace(line)); match != nil {
			base := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
			name := base
			for n := 1; slices.Contains(names, name); n++ {
				name = fmt.Sprintf("%s-%d", base, n)
			}
			names = append(names, name)
		}
	}
	return names
}

// resolves takes a link to another site on trust.
func resolves(files fs.FS, from, target string) bool {
	address, err := url.Parse(target)
	if err != nil || address.IsAbs() {
		return err == nil
	}
	name := from
	if address.Path != "" {
		name = path.Join(path.Dir(from), address.Path)
	}
	if address.Fragment == "" {
		_, err := fs.Stat(files, name)
		return err == nil
	}
	page, err := fs.ReadFile(files, name)
	return err == nil && slices.Contains(anchors(page), address.Fragment)
}

// deadLinks lists those of the Markdown files under root, as "file:line: target".
func deadLinks(t *testing.T, files fs.FS, root string) (dead []string) {
	t.Helper()
	err := fs.WalkDir(files, root, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".md" {
			return err
		}
		page, err := fs.ReadFile(files, name)
		for i, line := range prose(page) {
			for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
				if !resolves(files, name, match[1]) {
					dead = append(dead, fmt.Sprintf("%s:%d: %s", name, i+1, match[1]))
				}
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return dead
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	for _, root := range []string{"README.md", "docs", "examples"} {
		for _, dead := range deadLinks(t, os.DirFS(repository), root) {
			t.Errorf("%s leads nowhere", dead)
		}
	}
}

func TestOnlyDeadLinksAreReported(t *testing.T) {
	files := fstest.MapFS{
		"b.md": {Data: []byte("# The `--ttl` flag, again\n## Twice\n## Twice\n```sh\n# comment\n```\n")},
		"docs/a.md": {Data: []byte(strings.Join([]string{
			"# Top",
			"[a](#top) [`b`](../b.md#the---ttl-flag-again) [c](../b.md#twice-1) [d](../docs) [e](https://example.com/x) `[f](code)`",
			"[a](#bottom) ![b](b.md)",
			"[a](../b.md#comment)",
			`<img src="gone.svg">`,
			"[a]: ../../b.md",
			"```", "[a](fenced)", "```",
		}, "\n"))},
	}
	want := []string{
		"docs/a.md:3: #bottom", "docs/a.md:3: b.md", "docs/a.md:4: ../b.md#comment", "docs/a.md:5: gone.svg", "docs/a.md:6: ../../b.md",
	}
	if dead := deadLinks(t, files, "docs"); !slices.Equal(dead, want) {
		t.Errorf("the dead links are %q, want %q", dead, want)
	}
}
