package testcluster

import (
	"crypto/rand"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	servingCertFile = "serving.crt"
	servingKeyFile  = "serving.key"
	signingKeyFile  = "service-accounts.key"
	tokensFile      = "tokens.csv"
)

// writeCredentials makes the cluster's keys and its administrator, all new each time.
func (c *Cluster) writeCredentials() error {
	servingCert, servingKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token := rand.Text()
	for name, content := range map[string][]byte{
		servingCertFile: servingCert,
		servingKeyFile:  servingKey,
		signingKeyFile:  signingKey,
		tokensFile:      []byte(token + ",admin,admin,system:masters\n"),
	} {
		if err := os.WriteFile(c.path(name), content, 0o600); err != nil {
			return err
		}
	}

	server := "https://" + loopback(c.ports.apiServer)
	c.Config = &rest.Config{Host: server, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: servingCert}, QPS: -1}
	c.Kubeconfig = c.path("kubeconfig")
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{Context: {Server: server, CertificateAuthorityData: servingCert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{Context: {Cluster: Context, AuthInfo: "admin"}},
		CurrentContext: Context,
	}, c.Kubeconfig)
}
