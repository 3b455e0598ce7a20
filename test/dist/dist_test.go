// Package dist checks the ways of getting kdeploy: an archive, and make install.
package dist

import (
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/test/example"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

const version = "v9.8.7"

func TestMain(m *testing.M) { harness.Main(m) }

// run has the user's environment, for Go's caches, and no time limit, for a first build.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "MAKEFLAGS=")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// freshCopy has what a clone would have, with any edits that are not yet committed.
func freshCopy(t *testing.T) string {
	t.Helper()
	root, err := example.Checkout()
	check.NoError(t, err)
	dir := t.TempDir()
	if _, err := os.Stat(filepath.Join(root, ".git")); err != nil { // a source archive
		check.NoError(t, os.CopyFS(dir, os.DirFS(root)))
		return dir
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(run(t, root, "git", "ls-files", "-z"), "\x00"), "\x00") {
		content, err := os.ReadFile(filepath.Join(root, name))
		if !errors.Is(err, fs.ErrNotExist) {
			path := filepath.Join(dir, name)
			check.NoError(t, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)))
		}
	}
	return dir
}

// One test builds both, in turn, so that the second finds the first's work in Go's cache.
func TestPackagedBinariesDeployOnTheirOwn(t *testing.T) {
	source, unpacked, installed := freshCopy(t), t.TempDir(), t.TempDir()
	run(t, source, "make", "dist", "VERSION="+version, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	run(t, source, "make", "install", "VERSION="+version, "GOBIN="+installed)

	name := fmt.Sprintf("kdeploy_%s_%s_%s", version, runtime.GOOS, runtime.GOARCH)
	archive := filepath.Join(source, "dist", name+".tar.gz")
	content, err := os.ReadFile(archive)
	check.NoError(t, err)
	sums, err := os.ReadFile(filepath.Join(source, "dist", "SHA256SUMS"))
	check.NoError(t, err)
	if want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(content), name); string(sums) != want {
		t.Errorf("SHA256SUMS is %q, want %q", sums, want)
	}
	run(t, unpacked, "tar", "-xzf", archive)
	for _, file := range []string{"LICENSE", "README.md", "docs/ci.md", "examples/README.md"} {
		_, err := os.Stat(filepath.Join(unpacked, name, file))
		check.NoError(t, err)
	}
	check.NoError(t, os.RemoveAll(source))

	t.Run("archive", func(t *testing.T) { expectSelfSufficient(t, filepath.Join(unpacked, name)) })
	t.Run("install", func(t *testing.T) { expectSelfSufficient(t, installed) })
}

// expectSelfSufficient deploys the example with nothing but dir on PATH.
func expectSelfSufficient(t *testing.T, dir string) {
	h := harness.New(t).WithEnv("PATH=" + dir)
	kdeploy := filepath.Join(dir, "kdeploy")
	build, err := buildinfo.ReadFile(kdeploy)
	check.NoError(t, err)
	if !slices.Contains(strings.Fields(build.String()), "CGO_ENABLED=0") {
		t.Errorf("the binary is not static:\n%s", build)
	}
	h.StartProgram(kdeploy, "version").Wait().Succeeds().Prints("kdeploy " + version + "\n")

	_, err = example.Copy(h.Dir)
	check.NoError(t, err)
	h.StartProgram(kdeploy, "deploy", "-f", "deploy/shared", "--selector", "shared-resource=true").Wait().Succeeds()
	h.StartProgram(kdeploy, "deploy", "-f", "deploy/branch", "--selector", "branch=login", "--ejson-keydir", "keys").Wait().Succeeds()
	h.Present("Secret/login-db")
	h.Expect("Deployment/login-web", ".status.availableReplicas", "2")

	h.Kubectl("kdeploy", "--help").Succeeds("kubectl kdeploy COMMAND")
	h.Kubectl("kdeploy", "destroy", "--selector", "branch=login", "--yes").Succeeds()
	h.Absent("Secret/login-db", "Deployment/login-web")
}
