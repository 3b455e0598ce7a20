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

// lab is a cluster of its own for one table, so that no table inherits another's objects.
type lab struct {
	*testcluster.Cluster
	admin      *kubernetes.Clientset
	roundTrip  time.Duration
	kubeconfig string // the measured programs'
	namespaces int
}

func onNewCluster(ctx context.Context, roundTrip time.Duration, measure func(*lab) error) (err error) {
	l := &lab{roundTrip: roundTrip}
	if l.Cluster, err = testcluster.Start(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Stop()) }()
	if l.admin, err = kubernetes.NewForConfig(l.Config); err != nil {
		return err
	}
	config, err := clientcmd.LoadFromFile(l.Kubeconfig)
	if err != nil {
		return err
	}
	if roundTrip > 0 {
		relay, err := proxy.StartRelay(l.Kubeconfig, roundTrip)
		if err != nil {
			return err
		}
		defer relay.Close()
		config = relay.Kubeconfig()
	}
	token, err := l.serviceAccountToken(ctx)
	if err != nil {
		return err
	}
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Token: token}
	l.kubeconfig = filepath.Join(l.Dir, "bench-kubeconfig")
	if err := clientcmd.WriteToFile(*config, l.kubeconfig); err != nil {
		return err
	}
	return measure(l)
}

// serviceAccountToken gives the programs an identity like a CI job's: authorised by RBAC, subject to
// flow control, and the only one whose requests the server counts under "service-accounts".
func (l *lab) serviceAccountToken(ctx context.Context) (string, error) {
	name := metav1.ObjectMeta{Name: "bench"}
	accounts := l.admin.CoreV1().ServiceAccounts(metav1.NamespaceDefault)
	if _, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: name}, metav1.CreateOptions{}); err != nil {
		return "", err
	}
	if _, err := l.admin.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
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

func (l *lab) newNamespace(ctx context.Context) (string, error) {
	l.namespaces++
	name := fmt.Sprintf("bench-%d", l.namespaces)
	_, err := l.admin.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return name, err
}

// requests is how many the measured programs have made, by the server's own count.
func (l *lab) requests(ctx context.Context) (int, error) {
	metrics, err := l.admin.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	for line := range strings.Lines(string(metrics)) {
		if strings.HasPrefix(line, `apiserver_flowcontrol_dispatched_requests_total{flow_schema="service-accounts"`) {
			return strconv.Atoi(strings.Fields(line)[1])
		}
	}
	return 0, err
}

// settle waits until the controllers have finished with what the last run left them.
func (l *lab) settle(ctx context.Context) error {
	for last := ""; ; time.Sleep(250 * time.Millisecond) {
		list, err := l.admin.CoreV1().Namespaces().List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil || list.ResourceVersion == last {
			return err
		}
		last = list.ResourceVersion
	}
}
