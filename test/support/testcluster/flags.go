package testcluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
)

// serviceRange is reserved for benchmarks, so no Service's address is anybody's host.
const serviceRange = "198.18.0.0/16"

type ports struct{ etcd, etcdPeer, apiServer int }

// freePorts picks below the range that kernels give to outgoing connections, one of which
// could otherwise take a port before its server binds it, or while that server restarts.
func freePorts() (ports, error) {
	var free []int
	for range 1000 {
		port := 20000 + rand.IntN(12000)
		listener, err := net.Listen("tcp", loopback(port))
		if err != nil || listener.Close() != nil || slices.Contains(free, port) {
			continue
		}
		if free = append(free, port); len(free) == 3 {
			return ports{etcd: free[0], etcdPeer: free[1], apiServer: free[2]}, nil
		}
	}
	return ports{}, errors.New("found no free ports on 127.0.0.1")
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

func (c *Cluster) etcdFlags() []string {
	client, peer := "http://"+loopback(c.ports.etcd), "http://"+loopback(c.ports.etcdPeer)
	return []string{
		"--data-dir=" + c.path("etcd"),
		"--listen-client-urls=" + client,
		"--advertise-client-urls=" + client,
		"--listen-peer-urls=" + peer,
		"--initial-advertise-peer-urls=" + peer,
		"--initial-cluster=default=" + peer,
		"--unsafe-no-fsync",
	}
}

func (c *Cluster) apiServerFlags() []string {
	return []string{
		"--etcd-servers=http://" + loopback(c.ports.etcd),
		"--bind-address=127.0.0.1",
		"--secure-port=" + strconv.Itoa(c.ports.apiServer),
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none", // Endpoints may not hold a loopback address
		"--tls-cert-file=" + c.path(servingCertFile),
		"--tls-private-key-file=" + c.path(servingKeyFile),
		"--token-auth-file=" + c.path(tokensFile),
		"--authorization-mode=RBAC",
		"--service-cluster-ip-range=" + serviceRange,
		"--service-account-issuer=kdeploy-test",
		"--service-account-key-file=" + c.path(signingKeyFile),
		"--service-account-signing-key-file=" + c.path(signingKeyFile),
		"--kubelet-preferred-address-types=InternalIP",
	}
}

// controllerFlags are those that the scheduler and the controller manager share.
func (c *Cluster) controllerFlags() []string {
	return []string{
		"--kubeconfig=" + c.Kubeconfig,
		"--leader-elect=false",
		"--secure-port=0",
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
	}
}

func (c *Cluster) controllerManagerFlags() []string {
	return append(c.controllerFlags(),
		// The simulated node sends no heartbeat, and has no volumes to attach. The controller
		// for those would also keep making a plugin folder, even as the cluster is removed.
		"--controllers=*,-node-lifecycle-controller,-persistentvolume-attach-detach-controller",
		"--root-ca-file="+c.path(servingCertFile),
		"--service-account-private-key-file="+c.path(signingKeyFile),
		"--pvclaimbinder-sync-period=1s",
		// Emptying the namespaces of finished tests should not starve the running ones.
		"--concurrent-namespace-syncs=1",
	)
}
