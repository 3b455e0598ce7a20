package prune

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/result"
)

// serve answers each request with the next body, and repeats the last. The function lists the requests' bodies so far.
func serve(t *testing.T, code int, contentType string, bodies ...string) (*cluster.Client, func() []string) {
	t.Helper()
	var mutex sync.Mutex
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		mutex.Lock()
		defer mutex.Unlock()
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(code)
		_, _ = io.WriteString(w, bodies[min(len(requests), len(bodies)-1)])
		requests = append(requests, string(request))
	}))
	t.Cleanup(server.Close)
	client, err := cluster.Connect(cluster.Options{Config: &rest.Config{Host: server.URL}, Namespace: "ns"})
	if err != nil {
		t.Fatal(err)
	}
	return client, func() []string {
		mutex.Lock()
		defer mutex.Unlock()
		return slices.Clone(requests)
	}
}

func deleted(kind cluster.Kind) []cluster.Object {
	return []cluster.Object{{Kind: kind, Object: &metav1.ObjectMeta{Name: "a", UID: "1"}}}
}

func TestGatewaysAnswerNeverMeansGone(t *testing.T) {
	for _, c := range []struct {
		code              int
		contentType, body string
	}{
		{404, "text/plain", "no route"},
		{404, "application/json", `{"message": "no route"}`},
		{200, "text/html", "<html>hidden</html>"},
		{200, "application/json", ""},
		{200, "application/json", `{"token": "hidden"}`},
		{200, "application/json", `{"apiVersion": "v1", "kind": "SecretList", "items": [{"data": {"a": "hidden"`},
	} {
		client, _ := serve(t, c.code, c.contentType, c.body)
		if err := AwaitGone(t.Context(), client, silence{}, deleted(cluster.Secrets)); err == nil || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q gave %v, want an error that does not quote the answer", c.body, err)
		}
	}
}

func TestCustomResourcesGoWithTheirCRD(t *testing.T) {
	client, _ := serve(t, 404, "text/plain", "404 page not found")
	widgets := cluster.Kind{GroupVersionKind: schema.GroupVersionKind{Group: "example.test", Version: "v1", Kind: "Widget"}, Plural: "widgets", Namespaced: true}
	if left, err := awaitGone(t.Context(), client, silence{}, widgets, "", deleted(widgets)); len(left) > 0 || err != nil {
		t.Fatalf("%v remain, with error %v", left, err)
	}
}

func TestOnlyAHalfDeletedPodIsDeletedAgain(t *testing.T) {
	list := func(items string) string {
		return `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList", "metadata": {"resourceVersion": "9"}, "items": [` + items + `]}`
	}
	for metadata, want := range map[string]bool{
		`"deletionGracePeriodSeconds": 0`:                        true,
		`"deletionGracePeriodSeconds": 30`:                       false,
		`"deletionGracePeriodSeconds": 0, "finalizers": ["a/b"]`: false,
	} {
		client, requests := serve(t, 200, "application/json", list(`{"metadata": {"name": "a", "uid": "1", "deletionTimestamp": "2001-01-01T00:00:00Z", `+metadata+`}}`), list(""))
		err := AwaitGone(t.Context(), client, silence{}, deleted(cluster.Pods))
		if again := strings.Contains(requests()[1], `"preconditions":{"uid":"1"`); err != nil || again != want {
			t.Errorf("with %s it was deleted again: %t, with error %v", metadata, again, err)
		}
	}
}

type silence struct{ result.Progress }

func (silence) Note(string) {}
