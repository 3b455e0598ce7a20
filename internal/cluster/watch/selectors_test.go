package watch

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"
)

func TestSelectors(t *testing.T) {
	got := Selectors([]map[string]string{
		{"branch": "a", "app": "web"},
		{"app": "db", "tier": "data", "only": "here"},
		{"app": "cache", "tier": "data"},
		{"job": "x"},
		nil,
	}, map[string]string{"branch": "a"})
	want := []string{"branch=a", "app in (cache,db),tier in (data)", "app in (cache,db),tier in (data)", "job in (x)", ""}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestSelectorsMatchAndAreFew(t *testing.T) {
	set := rapid.MapOfN(rapid.StringMatching(`[a-k]`), rapid.StringMatching(`(in|notin|[a-z]{0,2})`), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		sets := rapid.SliceOfN(set, 0, 200).Draw(t, "sets")
		distinct := map[string]bool{}
		for i, text := range Selectors(sets, set.Draw(t, "preferred")) {
			distinct[text] = true
			if selector, err := labels.Parse(text); err != nil || !selector.Matches(labels.Set(sets[i])) {
				t.Fatalf("%q does not select %v (%v)", text, sets[i], err)
			}
		}
		if len(distinct) > maxGroups+2 {
			t.Fatalf("%d selectors", len(distinct))
		}
	})
}
