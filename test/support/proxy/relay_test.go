package proxy_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestRelayAddsARoundTrip(t *testing.T) {
	const roundTrip = 100 * time.Millisecond
	h, large := harness.New(t), strings.Repeat("0123456789", 50_000)
	h.Create(harness.ConfigMap("c", "large="+large))
	relay, err := proxy.StartRelay(h.Kubeconfig, roundTrip)
	check.NoError(t, err)
	defer relay.Close()
	client := configMaps(t, h.WithKubeconfig(relay.Kubeconfig()))

	// The second request pays for no handshake. Only a lower bound is checked, which load cannot break.
	for range 2 {
		began := time.Now()
		read, err := client.Get(t.Context(), "c", metav1.GetOptions{})
		check.NoError(t, err)
		if took := time.Since(began); took < roundTrip || read.Data["large"] != large {
			t.Errorf("read %d bytes in %s", len(read.Data["large"]), took)
		}
	}
}
