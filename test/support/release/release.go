// Package release builds the last released kdeploy from git history, for tests and benchmarks to compare with.
package release

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/kdeploy/kdeploy/test/support/testcluster"
)

// Commit is the last release. No other code names it.
const Commit = "bc21e5c"

// Build is a release's source tree, and the binary that was built from it.
type Build struct{ Source, Binary string }

// Last returns the build of Commit. It is made once, and kept with the test cluster's programs.
func Last(ctx context.Context) (Build, error) {
	cache, err := testcluster.CacheDir()
	if err != nil {
		return Build{}, err
	}
	return build(ctx, ".", Commit, cache)
}

func build(ctx context.Context, clone, commit, cache string) (Build, error) {
	dir := filepath.Join(cache, "release-"+commit)
	built := Build{Source: filepath.Join(dir, "source"), Binary: filepath.Join(dir, "kdeploy")}
	if err := os.MkdirAll(built.Source, 0o755); err != nil {
		return Build{}, err
	}
	// Test packages run as separate processes, and may all want the release at once.
	unlock, err := lockedfile.MutexAt(filepath.Join(dir, "lock")).Lock()
	if err != nil {
		return Build{}, err
	}
	defer unlock()
	if _, err := os.Stat(built.Binary); err == nil {
		return built, nil
	}

	root, err := run(ctx, clone, "git", "rev-parse", "--show-toplevel")
	if err == nil {
		_, err = run(ctx, root, "git", "cat-file", "-e", commit+"^{commit}")
	}
	if err != nil {
		return Build{}, fmt.Errorf("the last release, %s, is not in this checkout's git history; "+
			"in a shallow clone, fetch it with `git fetch --unshallow`: %w", commit, err)
	}
	archive := filepath.Join(dir, "source.tar")
	if _, err := run(ctx, root, "git", "archive", "--output", archive, commit); err != nil {
		return Build{}, err
	}
	if _, err := run(ctx, built.Source, "tar", "-xf", archive); err != nil {
		return Build{}, err
	}
	if _, err := run(ctx, built.Source, "make", "build", "VERSION="+commit); err != nil {
		return Build{}, err
	}
	return built, os.Rename(filepath.Join(built.Source, "bin", "kdeploy"), built.Binary)
}

func run(ctx context.Context, dir, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	// An outer make's variables must not reach the release's Makefile.
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "MAKEFLAGS=", "GOFLAGS=-buildvcs=false")
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return strings.TrimSpace(string(output)), nil
}
