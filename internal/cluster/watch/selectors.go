package watch

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

const (
	// maxGroups limits the number of watches on one kind.
	maxGroups = 4
	// maxValues keeps a selector short enough for a URL.
	maxValues = 60
)

// Selectors returns, for each set of labels, a selector that matches every object with those labels. Each
// distinct selector costs a watch, so it uses few, each as narrow as it can be. Sets that include all of
// preferred share that as their selector. "" selects everything.
func Selectors(sets []map[string]string, preferred map[string]string) []string {
	selectors := make([]string, len(sets))
	var rest []int
	shared := labels.SelectorFromValidatedSet(preferred)
	for i, set := range sets {
		if len(preferred) > 0 && shared.Matches(labels.Set(set)) {
			selectors[i] = labels.Set(preferred).String()
		} else {
			rest = append(rest, i)
		}
	}
	for range maxGroups {
		key := mostCommonKey(sets, rest)
		var group, others []int
		for _, i := range rest {
			if _, found := sets[i][key]; found {
				group = append(group, i)
			} else {
				others = append(others, i)
			}
		}
		if len(group) == 0 {
			break
		}
		selector := selectorFor(sets, group)
		for _, i := range group {
			selectors[i] = selector
		}
		rest = others
	}
	return selectors
}

func mostCommonKey(sets []map[string]string, among []int) (best string) {
	counts := map[string]int{}
	for _, i := range among {
		for key := range sets[i] {
			counts[key]++
		}
	}
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		if counts[key] > counts[best] {
			best = key
		}
	}
	return best
}

// selectorFor matches every set in the group: each key that they all have must have one of their values.
func selectorFor(sets []map[string]string, group []int) string {
	var terms []string
	for _, key := range slices.Sorted(maps.Keys(sets[group[0]])) {
		values, everywhere := map[string]bool{}, true
		for _, i := range group {
			value, found := sets[i][key]
			values[value], everywhere = true, everywhere && found
		}
		switch {
		case !everywhere:
		case len(values) > maxValues || values[""]:
			terms = append(terms, key)
		default:
			terms = append(terms, key+" in ("+strings.Join(slices.Sorted(maps.Keys(values)), ",")+")")
		}
	}
	return strings.Join(terms, ",")
}
