package managed

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func entry(manager, subresource, fields string) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, Subresource: subresource, FieldsV1: metav1.NewFieldsV1(fields)}
}

func ours(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "us" }

func TestExtractTakesOnlyTheManagersFields(t *testing.T) {
	var object map[string]any
	if err := yaml.Unmarshal([]byte(`
replicas: 3
args: [a, b]
finalizers: [ours, theirs]
labels: {ours: a, theirs: b}
ports: [{port: 53, protocol: TCP, name: tcp}, {port: 53, protocol: UDP, name: udp, nodePort: 30000}]`), &object); err != nil {
		t.Fatal(err)
	}
	fields := By([]metav1.ManagedFieldsEntry{
		entry("us", "", `{"f:args":{},"f:labels":{".":{},"f:ours":{}}}`),
		entry("us", "", `{"f:finalizers":{"v:\"ours\"":{}},"f:ports":{"k:{\"port\":53,\"protocol\":\"UDP\"}":{".":{},"f:name":{}},"k:{\"port\":80,\"protocol\":\"TCP\"}":{"f:name":{}}}}`),
		entry("us", "scale", `{"f:replicas":{}}`),
		entry("them", "", `{"f:labels":{"f:theirs":{}}}`),
	}, ours)
	got, err := json.Marshal(fields.Extract(object))
	if want := `{"args":["a","b"],"finalizers":["ours"],"labels":{"ours":"a"},"ports":[{"name":"udp"}]}`; err != nil || string(got) != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
	if kept := fields.At("labels").Keep(map[string]string{"ours": "a", "theirs": "b"}); !maps.Equal(kept, map[string]string{"ours": "a"}) {
		t.Errorf("kept the labels %v", kept)
	}
}

func TestMoveToApplyLeavesNoEmptyParent(t *testing.T) {
	entries := []metav1.ManagedFieldsEntry{Updated("us", "v1", "metadata", "labels", "a"), Updated("them", "v1", "metadata", "labels", "a")}
	after, moved := MoveToApply(entries, "us", "v1", [][]string{{"metadata", "labels", "a"}})
	var got []string
	for _, each := range after {
		got = append(got, fmt.Sprintf("%s %s %s", each.Manager, each.Operation, each.FieldsV1.GetRawBytes()))
	}
	const label = `{"f:metadata":{"f:labels":{"f:a":{}}}}`
	if want := []string{"us Update {}", "them Update " + label, "us Apply " + label}; !moved || !slices.Equal(got, want) {
		t.Errorf("moved is %t, and the entries are %q, want %q", moved, got, want)
	}
	if _, moved := MoveToApply(entries, "us", "v1", [][]string{{"metadata", "labels", "b"}}); moved {
		t.Error("a field that nobody had was moved")
	}
}

func TestAtIsNilOnlyForFieldsOutsideTheSet(t *testing.T) {
	fields := By([]metav1.ManagedFieldsEntry{entry("us", "", `{"f:a":{"f:b":{}}}`), entry("us", "", `{"f:c":{},"f:d":`)}, ours)
	if fields.At("a") == nil || fields.At("a", "b") == nil {
		t.Error("a field of the set, or its parent, was not found")
	}
	if fields.At("a", "b", "c") != nil || fields.At("c") != nil || fields.At("x", "y") != nil {
		t.Error("a field outside the set, or of an unreadable entry, was found")
	}
	if kept := fields.At("x").Keep(map[string]string{"a": "b"}); kept == nil || len(kept) > 0 {
		t.Errorf("a nil set kept %#v, want an empty map", kept)
	}
}
