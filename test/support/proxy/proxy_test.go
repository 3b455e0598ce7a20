package proxy_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

func TestMain(m *testing.M) { harness.Main(m) }

func restConfig(t *testing.T, h *harness.H) *rest.Config {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", h.Kubeconfig)
	check.NoError(t, err)
	return config
}

func configMaps(t *testing.T, h *harness.H) corev1client.ConfigMapInterface {
	t.Helper()
	return corev1client.NewForConfigOrDie(restConfig(t, h)).ConfigMaps(h.Namespace)
}

func always(action proxy.Action) proxy.Hook {
	return func(proxy.Request) proxy.Action { return action }
}

func create(ctx context.Context, client corev1client.ConfigMapInterface, dryRun ...string) error {
	_, err := client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "c"}}, metav1.CreateOptions{DryRun: dryRun})
	return err
}

func TestRecordsRequests(t *testing.T) {
	h, p := harness.New(t).WithProxy(nil)
	client := configMaps(t, h)
	check.NoError(t, create(t.Context(), client, metav1.DryRunAll))
	check.NoError(t, create(t.Context(), client))
	check.NoError(t, client.Delete(t.Context(), "c", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
	_, err := client.List(t.Context(), metav1.ListOptions{})
	check.NoError(t, err)
	check.NoError(t, client.Delete(t.Context(), "c", metav1.DeleteOptions{}))

	numbers := func(filter func(proxy.Request) bool) (all []int) {
		for _, request := range p.Requests(filter) {
			all = append(all, request.Number)
		}
		return all
	}
	got := [][]int{numbers(proxy.Request.IsDryRun), numbers(proxy.Request.IsWrite), numbers(proxy.Request.IsList)}
	if diff := cmp.Diff([][]int{{1, 3}, {2, 5}, {4}}, got); diff != "" {
		t.Error(diff)
	}
	if last := p.Requests()[4]; last.Namespace != h.Namespace || last.Resource != "configmaps" || last.Name != "c" || last.Status != http.StatusOK {
		t.Errorf("the last request is %#v", last)
	}
}

func TestSpeaksHTTP2(t *testing.T) {
	h, _ := harness.New(t).WithProxy(nil)
	config := restConfig(t, h)
	client, err := rest.HTTPClientFor(config)
	check.NoError(t, err)
	response, err := client.Get(config.Host + "/version")
	check.NoError(t, err)
	check.NoError(t, response.Body.Close())
	if response.ProtoMajor != 2 || response.StatusCode != http.StatusOK {
		t.Errorf("got %s %s", response.Proto, response.Status)
	}
}

func TestPassesCredentialsOn(t *testing.T) {
	h, _ := harness.New(t).WithRules(harness.Allow("", "configmaps")).WithProxy(nil)
	h.Kubectl("get", "configmaps").Succeeds()
	h.Kubectl("get", "secrets").Fails("system:serviceaccount:" + h.Namespace)
}

func TestAnswersInTheServersPlace(t *testing.T) {
	h, p := harness.New(t).WithProxy(always(proxy.Status(http.StatusInternalServerError)))
	client := configMaps(t, h)
	if err := create(t.Context(), client); !apierrors.IsInternalError(err) {
		t.Errorf("got %v", err)
	}
	h.Absent("ConfigMap/c")

	// client-go tries again only when it is told when to.
	var throttled atomic.Bool
	p.SetHook(func(proxy.Request) proxy.Action {
		if throttled.Swap(true) {
			return proxy.Delay(1)
		}
		return proxy.RetryAfter(http.StatusTooManyRequests, 1)
	})
	check.NoError(t, create(t.Context(), client))
	h.Present("ConfigMap/c")
}

func TestResets(t *testing.T) {
	h, p := harness.New(t).WithProxy(always(proxy.Reset()))
	client := configMaps(t, h)
	if create(t.Context(), client) == nil {
		t.Error("a reset went unnoticed")
	}
	h.Absent("ConfigMap/c")

	p.SetHook(always(proxy.ResetAfter()))
	if create(t.Context(), client) == nil {
		t.Error("a late reset went unnoticed")
	}
	h.Present("ConfigMap/c")
}

func TestBlocksAndHangs(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	h, p := harness.New(t).WithProxy(func(proxy.Request) proxy.Action {
		giveUp()
		return proxy.Hang()
	})
	client := configMaps(t, h)
	if err := create(ctx, client); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}

	release, done := make(chan struct{}), make(chan error)
	p.SetHook(always(proxy.Block(release)))
	go func() { done <- create(t.Context(), client) }()
	h.Eventually("the second request", func() bool { return len(p.Requests()) == 2 })
	h.Absent("ConfigMap/c")
	close(release)
	check.NoError(t, <-done)
}

func TestRewritesAnswersAndEvents(t *testing.T) {
	h, _ := harness.New(t).WithProxy(always(proxy.Rewrite(func(body []byte) []byte {
		return bytes.ReplaceAll(body, []byte("truth"), []byte("a longer lie"))
	})))
	h.Create(harness.ConfigMap("c", "says=truth"))
	client := configMaps(t, h)
	read, err := client.Get(t.Context(), "c", metav1.GetOptions{})
	check.NoError(t, err)
	events, err := client.Watch(t.Context(), metav1.SingleObject(metav1.ObjectMeta{Name: "c", ResourceVersion: "0"}))
	check.NoError(t, err)
	defer events.Stop()
	watched := (<-events.ResultChan()).Object.(*corev1.ConfigMap)
	if read.Data["says"] != "a longer lie" || watched.Data["says"] != "a longer lie" {
		t.Errorf("read %v and watched %v", read.Data, watched.Data)
	}
}

func TestStreamsFlowUntilCut(t *testing.T) {
	h, p := harness.New(t).WithProxy(nil)
	client := corev1client.NewForConfigOrDie(restConfig(t, h))
	events, err := client.Pods(h.Namespace).Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	check.NoError(t, err)
	h.Create(harness.Task("p").Does("log hello"))
	if event := <-events.ResultChan(); event.Type != watch.Added {
		t.Fatalf("got %v", event)
	}
	h.Await("Pod/p", ".status.phase", "Running")
	log, err := client.Pods(h.Namespace).GetLogs("p", &corev1.PodLogOptions{Follow: true}).Stream(t.Context())
	check.NoError(t, err)
	_, err = io.ReadFull(log, make([]byte, len("hello\n")))
	check.NoError(t, err)

	if cut := p.CutStreams(); cut != 2 {
		t.Errorf("cut %d streams, want 2", cut)
	}
	if _, err := io.ReadAll(log); err == nil {
		t.Error("the log seemed to end normally")
	}
	for event := range events.ResultChan() {
		t.Log("before the watch ended:", event.Type)
	}
}
