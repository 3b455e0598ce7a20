package harness

import (
	"fmt"
	"path/filepath"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func (h *H) ownKubeconfig() *clientcmdapi.Config {
	config := h.kubeconfig.DeepCopy()
	config.Contexts[h.Context].Namespace = h.Namespace
	return config
}

// ReadKubeconfig is the kubeconfig that h's programs get, to be edited for WithKubeconfig.
func (h *H) ReadKubeconfig() *clientcmdapi.Config {
	h.t.Helper()
	config, err := clientcmd.LoadFromFile(h.Kubeconfig)
	check.NoError(h.t, err)
	return config
}

// WithKubeconfig is a copy of h whose programs get this kubeconfig. Its own helpers, Kubectl
// aside, still reach the cluster directly and as an administrator.
func (h *H) WithKubeconfig(config *clientcmdapi.Config) *H {
	h.t.Helper()
	other := *h
	other.Kubeconfig = filepath.Join(h.Home, "kubeconfig-"+rand.String(8))
	check.NoError(h.t, clientcmd.WriteToFile(*config, other.Kubeconfig))
	return &other
}

// WithUser is a copy of h whose programs have these credentials.
func (h *H) WithUser(user *clientcmdapi.AuthInfo) *H {
	h.t.Helper()
	config := h.ReadKubeconfig()
	config.AuthInfos[config.Contexts[h.Context].AuthInfo] = user
	return h.WithKubeconfig(config)
}

// WithProxy is a copy of h whose programs go through a new proxy. The hook may be nil.
func (h *H) WithProxy(hook proxy.Hook) (*H, *proxy.Proxy) {
	h.t.Helper()
	p, err := proxy.Start(h.Kubeconfig, hook)
	check.NoError(h.t, err)
	h.t.Cleanup(p.Close)
	return h.WithKubeconfig(p.Kubeconfig()), p
}

// WithRole is a copy of h whose programs act as a new ServiceAccount that has a ClusterRole,
// such as "edit", in the namespace alone.
func (h *H) WithRole(clusterRole string) *H {
	h.t.Helper()
	role, err := h.Client.RbacV1().ClusterRoles().Get(h.t.Context(), clusterRole, metav1.GetOptions{})
	check.NoError(h.t, err)
	return h.withServiceAccount(rbacv1.RoleRef{Kind: "ClusterRole", Name: clusterRole}, role.Rules)
}

// WithRules is WithRole for a Role that has these rules.
func (h *H) WithRules(rules ...rbacv1.PolicyRule) *H {
	h.t.Helper()
	role, err := h.Client.RbacV1().Roles(h.Namespace).Create(h.t.Context(),
		&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{GenerateName: "deployer-"}, Rules: rules}, metav1.CreateOptions{})
	check.NoError(h.t, err)
	return h.withServiceAccount(rbacv1.RoleRef{Kind: "Role", Name: role.Name}, rules)
}

// Allow is a rule for every verb on some resources of one API group.
func Allow(group string, resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: []string{rbacv1.VerbAll}}
}

func (h *H) withServiceAccount(role rbacv1.RoleRef, rules []rbacv1.PolicyRule) *H {
	h.t.Helper()
	name := "deployer-" + rand.String(5)
	h.Create(ServiceAccount(name))
	_, err := h.Client.RbacV1().RoleBindings(h.Namespace).Create(h.t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    role,
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: h.Namespace, Name: name}},
	}, metav1.CreateOptions{})
	check.NoError(h.t, err)
	token, err := h.Client.CoreV1().ServiceAccounts(h.Namespace).CreateToken(h.t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	check.NoError(h.t, err)
	if i := slices.IndexFunc(rules, func(rule rbacv1.PolicyRule) bool { return len(rule.Resources) > 0 }); i >= 0 {
		h.awaitPermission(fmt.Sprintf("system:serviceaccount:%s:%s", h.Namespace, name), rules[i])
	}

	return h.WithUser(&clientcmdapi.AuthInfo{Token: token.Status.Token})
}

// awaitPermission waits for the authorizer, which learns of a binding a moment after it is made.
func (h *H) awaitPermission(user string, rule rbacv1.PolicyRule) {
	h.t.Helper()
	request := authorizationv1.ResourceAttributes{Namespace: h.Namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0]}
	if len(rule.ResourceNames) > 0 {
		request.Name = rule.ResourceNames[0]
	}
	h.Eventually("the role of "+user, func() bool {
		review, err := h.Client.AuthorizationV1().SubjectAccessReviews().Create(h.t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &request},
		}, metav1.CreateOptions{})
		check.NoError(h.t, err)
		return review.Status.Allowed
	})
}
