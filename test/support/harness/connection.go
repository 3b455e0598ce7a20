package harness

import (
	"fmt"
	"os"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// connection is an administrator's access to a cluster.
type connection struct {
	Client  kubernetes.Interface
	Dynamic dynamic.Interface

	kubeconfig *clientcmdapi.Config // one context, and no reference to other files
	discovery  discovery.CachedDiscoveryInterface
	mapper     *restmapper.DeferredDiscoveryRESTMapper
}

func connect(path, contextName string) (*connection, error) {
	kubeconfig, err := isolateContext(path, contextName)
	if err != nil {
		return nil, fmt.Errorf("context %s of %s: %w", contextName, path, err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*kubeconfig, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS, config.UserAgent, config.WarningHandler = -1, "harness", rest.NoWarnings{}

	c := &connection{kubeconfig: kubeconfig}
	if c.Client, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.Dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	c.discovery = memory.NewMemCacheClient(c.Client.Discovery())
	c.mapper = restmapper.NewDeferredDiscoveryRESTMapper(c.discovery)
	return c, nil
}

func isolateContext(path, contextName string) (*clientcmdapi.Config, error) {
	kubeconfig, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, err
	}
	kubeconfig.CurrentContext = contextName
	if err := clientcmdapi.MinifyConfig(kubeconfig); err != nil {
		return nil, err
	}
	for _, user := range kubeconfig.AuthInfos {
		// A cloud's credential plugin keeps its login in the home that tests are kept out of.
		if user.Exec != nil {
			user.Exec.Env = append(user.Exec.Env, clientcmdapi.ExecEnvVar{Name: "HOME", Value: os.Getenv("HOME")})
		}
	}
	return kubeconfig, clientcmdapi.FlattenConfig(kubeconfig)
}
