package proxy

import (
	"bytes"
	"cmp"
	"context"
	"net"
	"net/url"
	"sync"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// chunksInFlight is more than loopback can deliver in any round trip that a benchmark would ask for.
const chunksInFlight = 1 << 14

// Relay is a TCP relay on loopback that makes the API server seem far away. It delays bytes
// without limiting their rate, and neither reads nor counts them.
type Relay struct {
	listener   net.Listener
	kubeconfig *clientcmdapi.Config
	upstream   *url.URL
	roundTrip  time.Duration
	cancel     context.CancelFunc
	workers    sync.WaitGroup
}

// StartRelay relays to the current context of the kubeconfig at the given path.
func StartRelay(kubeconfig string, roundTrip time.Duration) (*Relay, error) {
	r := &Relay{roundTrip: roundTrip}
	var err error
	if r.kubeconfig, r.upstream, err = load(kubeconfig); err != nil {
		return nil, err
	}
	if r.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel = cancel
	r.workers.Go(func() {
		for {
			client, err := r.listener.Accept()
			if err != nil {
				return
			}
			r.workers.Go(func() { r.connect(ctx, client) })
		}
	})
	return r, nil
}

// Kubeconfig is the original's context and credentials, leading through the relay.
func (r *Relay) Kubeconfig() *clientcmdapi.Config {
	config, address := r.kubeconfig.DeepCopy(), *r.upstream
	address.Host = r.listener.Addr().String()
	cluster := clusterOf(config)
	cluster.Server, cluster.TLSServerName = address.String(), cmp.Or(cluster.TLSServerName, r.upstream.Hostname())
	return config
}

// Close drops every connection.
func (r *Relay) Close() {
	_ = r.listener.Close()
	r.cancel()
	r.workers.Wait()
}

func (r *Relay) connect(ctx context.Context, client net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	time.Sleep(r.roundTrip) // what TCP's handshake would cost
	server, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(r.upstream.Hostname(), cmp.Or(r.upstream.Port(), "443")))
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })

	var directions sync.WaitGroup
	directions.Go(func() { r.carry(server, client) })
	directions.Go(func() { r.carry(client, server) })
	directions.Wait()
}

// carry keeps reading while earlier bytes wait, so that delays overlap and do not add up.
func (r *Relay) carry(to, from net.Conn) {
	type chunk struct {
		due  time.Time
		data []byte
	}
	chunks := make(chan chunk, chunksInFlight)
	go func() {
		defer close(chunks)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			chunks <- chunk{due: time.Now().Add(r.roundTrip / 2), data: bytes.Clone(buffer[:n])}
		}
	}()
	for each := range chunks {
		time.Sleep(time.Until(each.due))
		if _, err := to.Write(each.data); err != nil {
			_ = from.Close()
		}
	}
	_ = to.(*net.TCPConn).CloseWrite()
}
