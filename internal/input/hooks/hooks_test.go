package hooks

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/internal/manifest"
)

func TestMap(t *testing.T) {
	for _, c := range []struct {
		kind, annotations string
		options           Options
		want              string // install/upgrade/destroy and kdeploy's annotations; or why it is skipped
		warns             bool
	}{
		{"Job", "helm.sh/hook: pre-install", Options{}, "", true},
		{"Job", "helm.sh/hook: pre-install, helm.sh/hook-weight: '-5'", Options{Enabled: true}, "before//false order=-5 task=before", false},
		{"Job", "helm.sh/hook: 'post-install, pre-upgrade'", Options{Enabled: true}, "during/before/false task=during", false},
		{"Job", "helm.sh/hook: 'pre-upgrade,post-upgrade,pre-rollback'", Options{Enabled: true}, "/before/false task=before", true},
		{"Job", "helm.sh/hook: pre-delete", Options{Enabled: true}, "//true task=destroy", false},
		{"Job", "helm.sh/hook: post-delete", Options{Enabled: true}, "it is a hook with no counterpart", true},
		{"Pod", "helm.sh/hook: test", Options{Enabled: true}, "it is a test hook, which --run-tests runs", false},
		{"Pod", "helm.sh/hook: test-success", Options{Enabled: true, RunTests: true}, "after/after/false task=after", false},
		{"Job", "helm.sh/hook: pre-install, argocd.argoproj.io/hook: PostSync, argocd.argoproj.io/sync-wave: '2'", Options{Enabled: true}, "after/after/false order=2 task=after", false},
		{"Job", "argocd.argoproj.io/hook: Skip", Options{Enabled: true}, "its hook annotation says to skip it", false},
		{"Job", "helm.sh/hook: post-delete, kdeploy/task: destroy", Options{Enabled: true}, "task=destroy", false},
		{"Secret", "helm.sh/hook: pre-install", Options{Enabled: true}, "deploy-method-override=create lifecycle=data", false},
		{"Secret", "helm.sh/hook: 'pre-install,pre-upgrade'", Options{Enabled: true}, "", false},
		{"ServiceAccount", "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded", Options{Enabled: true}, "", false},
	} {
		version := map[bool]string{true: "batch/v1", false: "v1"}[c.kind == "Job"]
		objects, problems := manifest.Parse("a.yaml", fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: a, annotations: {%s}}}", version, c.kind, c.annotations))
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		mapped := Map(objects, c.options)
		var got []string
		for _, skip := range mapped.Skipped {
			got = append(got, skip.Reason)
		}
		for _, object := range mapped.Objects {
			if hook := object.Hook; hook != nil {
				got = append(got, fmt.Sprintf("%s/%s/%t", hook.Install, hook.Upgrade, hook.Destroy))
			}
			for _, key := range slices.Sorted(maps.Keys(object.GetAnnotations())) {
				if name, ours := strings.CutPrefix(key, "kdeploy/"); ours {
					got = append(got, name+"="+object.GetAnnotations()[key])
				}
			}
		}
		if strings.Join(got, " ") != c.want || len(mapped.Warnings) > 0 != c.warns {
			t.Errorf("%s with %s became %q with the warnings %v, want %q", c.kind, c.annotations, got, mapped.Warnings, c.want)
		}
	}
}
