// Command demo shows kdeploy at work on examples/notes and examples/shop, on a test cluster of its own.
// It checks each statement that it prints, and fails if one is untrue.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/kdeploy/kdeploy/test/example"
	"github.com/kdeploy/kdeploy/test/support/simnode"
	"github.com/kdeploy/kdeploy/test/support/testcluster"
)

const namespace = "staging"

func main() {
	kdeploy := flag.String("kdeploy", "bin/kdeploy", "the `binary` to show")
	flag.Parse()
	if err := run(*kdeploy); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(kdeploy string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if kdeploy, err = filepath.Abs(kdeploy); err != nil {
		return err
	}
	fmt.Println("Starting Kubernetes on this machine: a real etcd, API server, controller manager and scheduler.")
	fmt.Println("Its pods are simulated, so no container runs. Your kubeconfig is not read.")
	cluster, err := testcluster.Start(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	node, err := simnode.Start(ctx, cluster.Config)
	if err != nil {
		return err
	}
	defer node.Stop()

	// The cluster's folder goes with the cluster, however the demo ends.
	r := &runner{kdeploy: kdeploy, dir: filepath.Join(cluster.Dir, "notes"), kubeconfig: cluster.Kubeconfig, namespace: namespace, out: os.Stdout}
	if r.cluster, err = dynamic.NewForConfig(cluster.Config); err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(cluster.Config)
	if err != nil {
		return err
	}
	if _, err := client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{}); err != nil {
		return err
	}
	if err := example.CopyNotes(r.dir); err != nil {
		return err
	}
	if err := showIsolation(ctx, r); err != nil {
		return err
	}

	r.dir = filepath.Join(cluster.Dir, "shop")
	keys, err := example.Copy(r.dir)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "ejson-keys"}, StringData: keys}
	if _, err := client.CoreV1().Secrets(namespace).Create(ctx, secret, metav1.CreateOptions{}); err != nil {
		return err
	}
	fmt.Println("\nNow a copy of examples/shop, whose templates were written for kdeploy.")
	fmt.Println("Its secrets are encrypted with a new key, kept in the Secret ejson-keys.")
	if err := runSteps(ctx, r); err != nil {
		return err
	}
	fmt.Println("\nEvery check held. The cluster and the copies now go; examples/README.md does the same on your cluster.")
	return nil
}
