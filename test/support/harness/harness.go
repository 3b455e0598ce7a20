// Package harness runs the kdeploy binary against a cluster, with a namespace for each test.
// Its helpers fail the test themselves, so call them from the test's goroutine. See docs/testing.md.
package harness

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/testcluster"
)

// waitLimit bounds every wait. It only turns a hang into a failure, so it is generous.
const waitLimit = 3 * time.Minute

// H is one test's namespace, folder and environment. Client and Dynamic act as an administrator.
type H struct {
	*connection
	Namespace  string // unique, so also a good prefix for cluster-scoped names
	Context    string
	Kubeconfig string // the path that programs get; its context's namespace is Namespace
	Dir        string // where files are written and programs run
	Home       string

	t     testing.TB
	env   []string
	stdin string
}

// New makes t parallel and gives it a namespace on the shared cluster.
func New(t *testing.T) *H {
	t.Helper()
	t.Parallel()
	if suite.cluster == nil {
		t.Fatal("this package needs: func TestMain(m *testing.M) { harness.Main(m) }")
	}
	connection, err := suite.cluster()
	check.NoError(t, err)
	return newH(t, connection).InNewNamespace()
}

// NewPrivate is New on a cluster and simulated node of the test's own, which it may disrupt.
func NewPrivate(t *testing.T) (*H, *testcluster.Cluster) {
	t.Helper()
	t.Parallel()
	cluster, stop, err := startCluster()
	check.NoError(t, err)
	t.Cleanup(func() { check.NoError(t, stop()) })
	connection, err := connect(cluster.Kubeconfig, testcluster.Context)
	check.NoError(t, err)
	h := newH(t, connection)
	h.Namespace = h.createNamespace()
	return h.WithKubeconfig(h.ownKubeconfig()), cluster
}

func newH(t testing.TB, connection *connection) *H {
	return &H{connection: connection, Context: connection.kubeconfig.CurrentContext, Dir: t.TempDir(), Home: t.TempDir(), t: t}
}

// InNewNamespace is a copy of h, as an administrator, in a further namespace.
func (h *H) InNewNamespace() *H {
	h.t.Helper()
	other := *h
	other.Namespace = h.createNamespace()
	h.t.Cleanup(func() {
		h.checkGone(h.Client.CoreV1().Namespaces().Delete(context.Background(), other.Namespace, metav1.DeleteOptions{}))
	})
	return other.WithKubeconfig(other.ownKubeconfig())
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

func (h *H) createNamespace() string {
	h.t.Helper()
	hint := notInNames.ReplaceAllString(strings.ToLower(strings.TrimPrefix(h.t.Name(), "Test")), "")
	namespace, err := h.Client.CoreV1().Namespaces().Create(h.t.Context(), &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "kd-" + hint[:min(len(hint), 16)] + "-"},
	}, metav1.CreateOptions{})
	check.NoError(h.t, err)
	h.Eventually("the new namespace's ServiceAccount and root certificate", func() bool {
		_, noServiceAccount := h.Client.CoreV1().ServiceAccounts(namespace.Name).Get(h.t.Context(), "default", metav1.GetOptions{})
		_, noCertificate := h.Client.CoreV1().ConfigMaps(namespace.Name).Get(h.t.Context(), "kube-root-ca.crt", metav1.GetOptions{})
		return errors.Join(noServiceAccount, noCertificate) == nil
	})
	return namespace.Name
}

// For is a copy of h that reports to a subtest.
func (h *H) For(t *testing.T) *H {
	other := *h
	other.t = t
	return &other
}

// WithEnv is a copy of h whose programs also get these NAME=value variables.
func (h *H) WithEnv(variables ...string) *H {
	other := *h
	other.env = slices.Concat(h.env, variables)
	return &other
}

// WithStdin is a copy of h whose programs read text.
func (h *H) WithStdin(text string) *H {
	other := *h
	other.stdin = text
	return &other
}

// Path is the absolute form of a name relative to Dir.
func (h *H) Path(name string) string { return filepath.Join(h.Dir, name) }

// Write puts manifests into one file under Dir.
func (h *H) Write(name string, manifests ...*Manifest) {
	h.t.Helper()
	h.WriteText(name, h.YAML(manifests...))
}

// WriteText makes a file under Dir, and the folders that lead to it.
func (h *H) WriteText(name, text string) {
	h.t.Helper()
	check.NoError(h.t, os.MkdirAll(filepath.Dir(h.Path(name)), 0o755))
	check.NoError(h.t, os.WriteFile(h.Path(name), []byte(text), 0o644))
}

// Remove deletes a file under Dir.
func (h *H) Remove(name string) {
	h.t.Helper()
	check.NoError(h.t, os.Remove(h.Path(name)))
}

// Eventually polls until condition holds. What names it in the failure.
func (h *H) Eventually(what string, condition func() bool) {
	h.t.Helper()
	if !poll(condition) {
		h.t.Fatalf("gave up waiting for %s", what)
	}
}

func poll(condition func() bool) bool {
	deadline := time.Now().Add(waitLimit)
	for pause := 10 * time.Millisecond; !condition(); pause = min(pause*3/2, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// checkGone checks a deletion, for which the object's absence is success.
func (h *H) checkGone(err error) {
	h.t.Helper()
	if !apierrors.IsNotFound(err) {
		check.NoError(h.t, err)
	}
}

// needSome keeps an assertion from passing only because its list came out empty.
func needSome(t testing.TB, assertion string, list []string) {
	t.Helper()
	if len(list) == 0 {
		t.Fatalf("%s was given nothing to check", assertion)
	}
}
