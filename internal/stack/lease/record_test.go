package lease

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Live stacks are found by these names, so they must never change.
func TestNames(t *testing.T) {
	for id, want := range map[ID]string{
		{Selector: "app=shop,branch=login"}:               "kdeploy-stack-6facaf85bbc9f469e492",
		{Selector: "app=shop,branch=login", Global: true}: "kdeploy-global-6facaf85bbc9f469e492",
		{}: "kdeploy-stack-e3b0c44298fc1c149afb",
	} {
		if got := id.Name(); got != want {
			t.Errorf("the name of %+v is %s, want %s", id, got, want)
		}
	}
}

func TestRenew(t *testing.T) {
	var record Record
	now := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	for i, step := range []struct {
		ttl    *time.Duration
		life   time.Duration // 0 for no expiry
		pinned bool
	}{
		{nil, 0, false},
		{new(time.Hour), time.Hour, false},
		{nil, time.Hour, false},
		{new(time.Duration(0)), 0, true},
		{nil, 0, true},
		{new(time.Millisecond), time.Second, false},
	} {
		now = now.Add(24 * time.Hour)
		record.Renew(now, step.ttl)
		end := now.Add(step.life)
		if record.Pinned != step.pinned || record.Expired(end) || record.Expired(end.Add(time.Second)) != (step.life > 0) {
			t.Errorf("step %d gives %+v, want a life of %s and pinned %v", i, record, step.life, step.pinned)
		}
	}
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		`{"version":1,"selector":"branch=a"}`:               "",
		`{"version":1,"selector":"branch=a","added":true}`:  "",
		`{"version":2,"selector":"branch=a"}`:               "format version 2",
		`{"time":"yesterday","selector":[],"version":3}`:    "format version 3",
		`{"version":1,"selector":"branch=b"}`:               "damaged",
		`{"version":1,"selector":"branch=a","global":true}`: "damaged",
		`{"version":1,"selector":"branch=a","pinned":"y"}`:  "damaged",
		`{"selector":"branch=a"}`:                           "damaged",
		``:                                                  "damaged",
	} {
		object := &unstructured.Unstructured{}
		object.SetName(ID{Selector: "branch=a"}.Name())
		object.SetAnnotations(map[string]string{recordKey: text})
		parsed, err := parse(object)
		if err != nil {
			t.Fatal(err)
		}
		if got := parsed.Unreadable; (got == nil) != (want == "") || got != nil && !strings.Contains(got.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, got, want)
		}
	}
}
