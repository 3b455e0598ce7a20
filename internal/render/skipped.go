package render

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// isLitter knows what macOS and editors leave beside a file, under much the same name.
func isLitter(name string) bool {
	return strings.HasPrefix(name, "._") || strings.HasPrefix(name, ".#") || strings.HasSuffix(name, "~") || strings.HasSuffix(name, ".swp")
}

// looksLikeManifest judges a file that will not be read, by its name and then by its beginning.
func looksLikeManifest(path string) bool {
	parts := strings.Split(strings.ToLower(filepath.Base(path)), ".")[1:]
	if slices.Contains(parts, "md") {
		return false
	}
	for _, telling := range []string{"yaml", "yml", "json", "ejson", "tmpl", "gotmpl", "erb"} {
		if slices.Contains(parts, telling) {
			return true
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	const beginning = 4096
	text, _ := io.ReadAll(io.LimitReader(file, beginning))
	return bytes.Contains(text, []byte("apiVersion")) && bytes.Contains(text, []byte("kind"))
}

// holdsManifests reports whether -R would find anything in dir. It gives up on a very large tree.
func holdsManifests(dir string) (found bool) {
	patience := 1000
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return nil //nolint:nilerr // what cannot be read draws no warning
		}
		if entry.IsDir() && (entry.Name() == partialsDir || strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		_, _, found = classify(path)
		if patience--; found || patience == 0 {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
