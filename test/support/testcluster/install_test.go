package testcluster

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// isolated is an installer that sees an empty PATH, and only these files for the release sites.
func isolated(t *testing.T, files map[string]string) (i installer, pathDir string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, found := files[r.URL.Path]
		if !found {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, content)
	}))
	t.Cleanup(server.Close)
	pathDir = t.TempDir()
	t.Setenv("PATH", pathDir)
	local := sites{kubernetes: server.URL, helm: server.URL}
	return installer{cache: t.TempDir(), os: "linux", arch: "arm64", sites: local, progress: io.Discard}, pathDir
}

func writeProgram(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
}

func expectProgram(t *testing.T, i installer, program Program, want string) {
	t.Helper()
	path, err := i.find(t.Context(), program)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q, want %q: %v", path, got, want, err)
	}
}

func expectRefusal(t *testing.T, i installer, program Program, first string, more ...string) {
	t.Helper()
	_, err := i.find(t.Context(), program)
	for _, text := range append(more, first) {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
	if left, _ := os.ReadDir(filepath.Join(i.cache, "bin")); len(left) > 0 {
		t.Errorf("the cache holds %v", left)
	}
}

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func archive(t *testing.T, member, content string) string {
	t.Helper()
	var buffer bytes.Buffer
	zipped := gzip.NewWriter(&buffer)
	files := tar.NewWriter(zipped)
	err := errors.Join(files.WriteHeader(&tar.Header{Name: "LICENSE"}), files.WriteHeader(&tar.Header{Name: member, Size: int64(len(content))}))
	_, writeErr := io.WriteString(files, content)
	if err := errors.Join(err, writeErr, files.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return buffer.String()
}

const kubectlURL = "/v" + kubernetesVersion + "/bin/linux/arm64/kubectl"

func TestPathComesBeforeTheCacheAndTheCacheBeforeADownload(t *testing.T) {
	files := map[string]string{kubectlURL: "downloaded", kubectlURL + ".sha256": sum("downloaded")}
	i, pathDir := isolated(t, files)
	expectProgram(t, i, Kubectl, "downloaded")
	clear(files)
	expectProgram(t, i, Kubectl, "downloaded")
	writeProgram(t, filepath.Join(pathDir, "kubectl"), "the user's")
	expectProgram(t, i, Kubectl, "the user's")
}

func TestEachCondaIsAskedForThePinnedPackage(t *testing.T) {
	for _, conda := range []string{"micromamba", "mamba", "conda"} {
		i, pathDir := isolated(t, nil)
		writeProgram(t, filepath.Join(pathDir, conda), "#!/bin/sh\n/bin/mkdir -p \"$5/bin\"; echo \"$8 $9\" >\"$5/bin/kube-scheduler\"")
		expectProgram(t, i, Scheduler, "conda-forge kubernetes-server=1.34.3\n")
	}
}

func TestFailedCondaGivesWayToADownload(t *testing.T) {
	i, pathDir := isolated(t, map[string]string{kubectlURL: "downloaded", kubectlURL + ".sha256": sum("downloaded")})
	writeProgram(t, filepath.Join(pathDir, "conda"), "#!/bin/sh\nexit 1")
	expectProgram(t, i, Kubectl, "downloaded")
}

func TestEveryFailedRouteIsReported(t *testing.T) {
	i, pathDir := isolated(t, nil)
	writeProgram(t, filepath.Join(pathDir, "conda"), "#!/bin/sh\necho no such package; exit 1")
	expectRefusal(t, i, Helm, "no such package", "404", "kubernetes-helm")
}

func TestArchivesAreUnpacked(t *testing.T) {
	name, helm := "helm-"+helmRelease+"-linux-arm64.tar.gz", archive(t, "linux-arm64/helm", "helm itself")
	i, _ := isolated(t, map[string]string{
		"/" + name:                helm,
		"/" + name + ".sha256sum": sum("other") + "  other.zip\n" + sum(helm) + "  " + name + "\n",
	})
	expectProgram(t, i, Helm, "helm itself")
}

func TestEtcdIsBuiltFromItsPinnedModule(t *testing.T) {
	i, pathDir := isolated(t, nil)
	writeProgram(t, filepath.Join(pathDir, "go"), "#!/bin/sh\necho no such module; exit 1")
	expectRefusal(t, i, Etcd, "no such module", "etcd 3.5.13 or later")
	writeProgram(t, filepath.Join(pathDir, "go"), "#!/bin/sh\ncase $1 in get) echo $2 >got;; build) /bin/cp got etcd;; esac")
	expectProgram(t, i, Etcd, etcdModule+"@"+etcdRelease+"\n")
}

func TestBadChecksumInstallsNothing(t *testing.T) {
	i, _ := isolated(t, map[string]string{kubectlURL: "tampered", kubectlURL + ".sha256": sum("genuine")})
	expectRefusal(t, i, Kubectl, "has checksum "+sum("tampered"), sum("genuine"))
}

func TestMissingChecksumInstallsNothing(t *testing.T) {
	i, _ := isolated(t, map[string]string{kubectlURL: "unverified"})
	expectRefusal(t, i, Kubectl, "404", "kubernetes-client=1.34.3")
}

func TestWithNoRouteItSaysWhatToInstall(t *testing.T) {
	i, _ := isolated(t, nil)
	i.os = "darwin"
	expectRefusal(t, i, APIServer, "cannot provide kube-apiserver", "-c conda-forge kubernetes-server=1.34.3")
}
