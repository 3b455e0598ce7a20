package verdict

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhichPodBlocksAStatefulSet(t *testing.T) {
	const parallel = "podManagementPolicy: Parallel"
	for _, c := range []struct{ spec, pods, want string }{
		{"", "old/up old/up old/down", "db-2"},
		{"", "old/down old/down old/down", "db-0"},
		{"", "new/down old/down old/down", ""},
		{"", "absent old/down old/up", ""},
		{"", "old/up old/down old/leaving", ""},
		{"", "old/up old/up old/up", ""},
		{"updateStrategy: {rollingUpdate: {partition: 1}}", "old/down old/down old/down", ""},
		{"updateStrategy: {rollingUpdate: {partition: 1}}", "old/up old/down old/down", "db-1"},
		{"updateStrategy: {type: OnDelete}", "old/down old/up old/up", ""},
		{parallel, "old/down old/down new/up", "db-1"},
		{parallel, "old/down old/down new/down", ""},
		{parallel, "old/down old/down absent", ""},
	} {
		w := fromYAML(t, `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, uid: set}, spec: {replicas: 3, updateStrategy: {type: RollingUpdate}},
			status: {replicas: 3, updateRevision: new}}`).edit(`{spec: {` + c.spec + `}}`).edit(requiring("full"))
		for i, pod := range strings.Fields(c.pods) {
			revision, state, present := strings.Cut(pod, "/")
			if !present {
				continue
			}
			name := fmt.Sprint("db-", i)
			w.patch(name, `{kind: Pod, metadata: {name: `+name+`, labels: {controller-revision-hash: `+revision+`}, ownerReferences: [{controller: true, uid: set}]}}`)
			w.patch(name, map[string]string{
				"up": `{status: {conditions: [{type: Ready, status: "True"}]}}`, "down": `{}`, "leaving": `{metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}}`,
			}[state])
		}
		got := ""
		if pod := w.judge().Blocker.Pod; pod != nil {
			got = pod.Name
		}
		if got != c.want {
			t.Errorf("{%s} with %s: got %q, want %q", c.spec, c.pods, got, c.want)
		}
	}
}
