package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const repository = "../.."

// citation matches a package, as in `test/deploy`:, or the name of a test in the package named last.
var citation = regexp.MustCompile("`((?:test|internal)/[a-z/]+)`:|`(Test\\w+)`")

func TestGuaranteesNameTestsThatExist(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(repository, "docs", "guarantees.md"))
	if err != nil {
		t.Fatal(err)
	}
	named := 0
	var dir, source string
	for _, match := range citation.FindAllStringSubmatch(string(page), -1) {
		if match[1] != "" {
			dir, source = match[1], testSource(t, match[1])
			continue
		}
		if named++; !strings.Contains(source, "\nfunc "+match[2]+"(t *testing.T)") {
			t.Errorf("docs/guarantees.md names %s, which is not in %s", match[2], dir)
		}
	}
	if named == 0 {
		t.Error("docs/guarantees.md names no tests")
	}
}

func testSource(t *testing.T, dir string) string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(repository, dir, "*_test.go"))
	if err != nil {
		t.Fatal(err)
	}
	var source strings.Builder
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		source.Write(text)
	}
	return source.String()
}
