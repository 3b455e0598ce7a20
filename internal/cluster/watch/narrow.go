package watch

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

const (
	// mostGroups keeps the watches of one kind few.
	mostGroups = 4
	// mostValues keeps a selector within the length of a URL.
	mostValues = 60
)

// Narrow returns, for each set of labels, a selector that matches every object with those labels.
// It uses few distinct selectors, each as narrow as it can be. Sets that hold all of preferred
// share that as their selector. "" selects everything.
func Narrow(sets []map[string]string, preferred map[string]string) []string {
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
	for range mostGroups {
		key := commonestKey(sets, rest)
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
		selector := covering(sets, group)
		for _, i := range group {
			selectors[i] = selector
		}
		rest = others
	}
	return selectors
}

func commonestKey(sets []map[string]string, among []int) (best string) {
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

// covering requires each key that the whole group has to have one of the group's values.
func covering(sets []map[string]string, group []int) string {
	var terms []string
	for _, key := range slices.Sorted(maps.Keys(sets[group[0]])) {
		values, everywhere := map[string]bool{}, true
		for _, i := range group {
			value, found := sets[i][key]
			values[value], everywhere = true, everywhere && found
		}
		switch {
		case !everywhere:
		case len(values) > mostValues || values[""]:
			terms = append(terms, key)
		default:
			terms = append(terms, key+" in ("+strings.Join(slices.Sorted(maps.Keys(values)), ",")+")")
		}
	}
	return strings.Join(terms, ",")
}
