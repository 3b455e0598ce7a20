package rollout

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	var object unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return &object
}

func TestAddresses(t *testing.T) {
	const balanced = `status: {loadBalancer: {ingress: [{ip: 192.0.2.1}, {hostname: lb.example.com}]}}`
	for text, want := range map[string][]string{
		`{apiVersion: v1, kind: Service, spec: {type: LoadBalancer}, ` + balanced + `}`:             {"192.0.2.1", "lb.example.com"},
		`{apiVersion: example.com/v1, kind: Service, spec: {type: LoadBalancer}, ` + balanced + `}`: nil,
		`{apiVersion: networking.k8s.io/v1, kind: Ingress, ` + balanced + `, spec: {tls: [{hosts: ["*.example.com"]}],
			rules: [{host: a.example.com}, {host: a.example.com}, {host: b.example.org}, {}]}}`: {
			"https://a.example.com", "http://b.example.org", "192.0.2.1", "lb.example.com"},
	} {
		if diff := cmp.Diff(want, addressesOf(parse(t, text))); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
	}
}

func TestDigest(t *testing.T) {
	event := func(second int64, reason, message string, count int32) corev1.Event {
		return corev1.Event{LastTimestamp: metav1.Unix(second, 0), Reason: reason, Message: message, Count: count}
	}
	got := digest([]corev1.Event{
		event(40, "Unhealthy", "probe failed", 1),
		event(1, "BackOff", "of an earlier deploy", 9),
		event(20, "Pulled", "routine", 1),
		event(21, "FailedCreate", "pod a is forbidden", 1),
		event(22, "FailedCreate", "(combined from similar events): pod b is forbidden", 4),
	}, time.Unix(10, 0))
	if diff := cmp.Diff([]string{"FailedCreate: pod b is forbidden (5 times)", "Unhealthy: probe failed"}, got); diff != "" {
		t.Error(diff)
	}
}
