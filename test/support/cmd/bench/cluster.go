package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kdeploy/kdeploy/test/support/proxy"
	"github.com/kdeploy/kdeploy/test/support/testcluster"
)

// benchCluster is a cluster of its own for one table, so that no table inherits another's objects.
type benchCluster struct {
	*testcluster.Cluster
	admin      *kubernetes.Clientset
	roundTrip  time.Duration
	kubeconfig string // the measured programs'
	namespaces int
}

func onNewCluster(ctx context.Context, roundTrip time.Duration, measure func(*benchCluster) error) (err error) {
	c := &benchCluster{roundTrip: roundTrip}
	if c.Cluster, err = testcluster.Start(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Stop()) }()
	if c.admin, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	if err != nil {
		return err
	}
	if roundTrip > 0 {
		relay, err := proxy.StartRelay(c.Kubeconfig, roundTrip)
		if err != nil {
			return err
		}
		defer relay.Close()
		config = relay.Kubeconfig()
	}
	token, err := c.serviceAccountToken(ctx)
	if err != nil {
		return err
	}
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Token: token}
	c.kubeconfig = filepath.Join(c.Dir, "bench-kubeconfig")
	if err := clientcmd.WriteToFile(*config, c.kubeconfig); err != nil {
		return err
	}
	return measure(c)
}

// serviceAccountToken gives the programs an identity like a CI job's: authorised by RBAC, subject to
// flow control, and the only one whose requests the server counts under "service-accounts".
func (c *benchCluster) serviceAccountToken(ctx context.Context) (string, error) {
	name := metav1.ObjectMeta{Name: "bench"}
	accounts := c.admin.CoreV1().ServiceAccounts(metav1.NamespaceDefault)
	if _, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: name}, metav1.CreateOptions{}); err != nil {
		return "", err
	}
	if _, err := c.admin.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: name,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: metav1.NamespaceDefault, Name: name.Name}},
	}, metav1.CreateOptions{}); err != nil {
		return "", err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(86400))}}
	issued, err := accounts.CreateToken(ctx, name.Name, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return issued.Status.Token, nil
}

func (c *benchCluster) newNamespace(ctx context.Context) (string, error) {
	c.namespaces++
	name := fmt.Sprintf("bench-%d", c.namespaces)
	_, err := c.admin.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return name, err
}

// requests is how many the measured programs have made, by the server's own count.
func (c *benchCluster) requests(ctx context.Context) (int, error) {
	metrics, err := c.admin.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	for line := range strings.Lines(string(metrics)) {
		if strings.HasPrefix(line, `apiserver_flowcontrol_dispatched_requests_total{flow_schema="service-accounts"`) {
			return strconv.Atoi(strings.Fields(line)[1])
		}
	}
	return 0, err
}

// awaitQuiet waits until the controllers have finished with what the last run left them.
func (c *benchCluster) awaitQuiet(ctx context.Context) error {
	for last := ""; ; time.Sleep(250 * time.Millisecond) {
		list, err := c.admin.CoreV1().Namespaces().List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil || list.ResourceVersion == last {
			return err
		}
		last = list.ResourceVersion
	}
}
