package harness

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/simnode"
	"github.com/kdeploy/kdeploy/test/support/testcluster"
)

// binaryVariable names a kdeploy that is built already.
const binaryVariable = "KDEPLOY_TEST_BINARY"

// Scenarios mostly wait, so more of them can run at once than there are cores.
const defaultParallel = "8"

// suite is what the tests of a package share. Each part is made when a test first needs it.
var suite struct {
	cluster          func() (*connection, error)
	kdeploy, kubectl func() (string, error)
}

// Main runs a package's tests; call it from TestMain.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "kdeploy-suite-")
	if err := errors.Join(err, flag.Set("test.parallel", defaultParallel)); err != nil {
		fmt.Fprintln(os.Stderr, "harness:", err)
		os.Exit(1)
	}
	stopCluster := func() error { return nil }
	suite.kdeploy = sync.OnceValues(func() (string, error) { return buildKdeploy(dir) })
	suite.kubectl = sync.OnceValues(func() (string, error) { return testcluster.Find(context.Background(), testcluster.Kubectl) })
	suite.cluster = sync.OnceValues(func() (*connection, error) {
		kubeconfig, contextName := os.Getenv(testcluster.KubeconfigVariable), os.Getenv(testcluster.ContextVariable)
		if (kubeconfig == "") != (contextName == "") {
			return nil, fmt.Errorf("set both %s and %s, or neither", testcluster.KubeconfigVariable, testcluster.ContextVariable)
		}
		if kubeconfig != "" {
			return connect(kubeconfig, contextName)
		}
		cluster, stop, err := startCluster()
		if err != nil {
			return nil, err
		}
		stopCluster = stop
		return connect(cluster.Kubeconfig, testcluster.Context)
	})

	code := m.Run()
	if err := errors.Join(stopCluster(), os.RemoveAll(dir)); err != nil {
		fmt.Fprintln(os.Stderr, "harness:", err)
		code = 1
	}
	os.Exit(code)
}

func buildKdeploy(dir string) (string, error) {
	if prebuilt := os.Getenv(binaryVariable); prebuilt != "" {
		return exec.LookPath(prebuilt)
	}
	binary := filepath.Join(dir, "kdeploy")
	if output, err := exec.Command("go", "build", "-o", binary, "github.com/kdeploy/kdeploy/cmd/kdeploy").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building kdeploy: %w\n%s", err, output)
	}
	return binary, nil
}

func startCluster() (cluster *testcluster.Cluster, stop func() error, err error) {
	if cluster, err = testcluster.Start(context.Background()); err != nil {
		return nil, nil, err
	}
	node, err := simnode.Start(context.Background(), cluster.Config)
	if err != nil {
		return nil, nil, errors.Join(err, cluster.Stop())
	}
	return cluster, func() error {
		node.Stop()
		return cluster.Stop()
	}, nil
}
