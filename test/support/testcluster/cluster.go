// Package testcluster runs a real Kubernetes control plane on loopback, for tests.
//
// It starts the servers itself because envtest gives each a process group of its own, which
// outlives a killed test, and runs neither the controllers nor the scheduler.
package testcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Context is the name of the one context in a cluster's kubeconfig.
const Context = "test"

// The variables that tell a test or a script which cluster to use.
const (
	KubeconfigVariable = "KDEPLOY_TEST_KUBECONFIG"
	ContextVariable    = "KDEPLOY_TEST_CONTEXT"
)

const startTimeout = 5 * time.Minute

// Cluster is a running control plane. It has no node.
type Cluster struct {
	Dir        string       // keys, data and a log per server; removed with the cluster
	Kubeconfig string       // the path of an administrator's kubeconfig
	Config     *rest.Config // the same credentials, with no client-side throttle

	client    kubernetes.Interface
	programs  map[Program]string
	ports     ports
	group     *processGroup
	apiServer *process
}

// Start installs whatever is missing and returns a cluster whose controllers are at work.
// The cluster ends with Stop, or else with this process, however that ends.
func Start(ctx context.Context) (*Cluster, error) {
	c := &Cluster{programs: map[Program]string{}}
	var err error
	for _, program := range []Program{Etcd, APIServer, ControllerManager, Scheduler} {
		if c.programs[program], err = Find(ctx, program); err != nil {
			return nil, err
		}
	}
	if c.Dir, err = os.MkdirTemp("", "kdeploy-cluster-"); err != nil {
		return nil, err
	}
	if c.group, err = newProcessGroup(c.Dir); err != nil {
		return nil, errors.Join(err, os.RemoveAll(c.Dir))
	}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the test cluster: %w", err), c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if c.ports, err = freePorts(); err != nil {
		return err
	}
	if err := c.writeCredentials(); err != nil {
		return err
	}
	if c.client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	if _, err := c.run(Etcd, c.etcdFlags()); err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	if _, err := c.run(Scheduler, c.controllerFlags()); err != nil {
		return err
	}
	if _, err := c.run(ControllerManager, c.controllerManagerFlags()); err != nil {
		return err
	}
	return c.await(ctx, "the controllers", c.controllersWork)
}

// Stop ends every server and removes Dir.
func (c *Cluster) Stop() error {
	c.group.end()
	return os.RemoveAll(c.Dir)
}

// RestartAPIServer kills the API server and starts it again, with the same port, keys and data.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.StopAPIServer()
	return c.StartAPIServer(ctx)
}

// StopAPIServer kills the API server as a crash would, leaving the other servers running.
func (c *Cluster) StopAPIServer() { c.apiServer.kill() }

// StartAPIServer undoes StopAPIServer, and returns once the server is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) (err error) {
	if c.apiServer, err = c.run(APIServer, c.apiServerFlags()); err != nil {
		return err
	}
	return c.await(ctx, "the API server", func(ctx context.Context) error {
		return c.client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

func (c *Cluster) run(program Program, flags []string) (*process, error) {
	return c.group.start(c.programs[program], flags, c.path(string(program)+".log"))
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

// controllersWork looks for two things that controllers make, and that every test relies on.
func (c *Cluster) controllersWork(ctx context.Context) error {
	if _, err := c.client.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{}); err != nil {
		return err
	}
	edit, err := c.client.RbacV1().ClusterRoles().Get(ctx, "edit", metav1.GetOptions{})
	if err == nil && len(edit.Rules) == 0 {
		return errors.New("the edit role has no rules yet")
	}
	return err
}

func (c *Cluster) await(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case crash := <-c.group.crashes:
			return crash
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
