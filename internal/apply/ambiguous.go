package apply

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/workload"
)

// A strategic merge tells list items apart by one key. Some lists may repeat that key: port 53 for
// both UDP and TCP, or an env name twice. A plain patch then loses items without a word.

// keyedList is a list whose items are merged by key.
type keyedList struct {
	items []map[string]any
	key   string
}

func keyedLists(kind schema.GroupKind, object map[string]any) []keyedList {
	if kind == workload.Service {
		return []keyedList{{itemsOf(mapAt(object, "spec"), "ports"), "port"}}
	}
	path := workload.PodSpecPath(kind)
	if path == nil {
		return nil
	}
	pod := mapAt(object, path...)
	lists := []keyedList{
		{itemsOf(pod, "topologySpreadConstraints"), "topologyKey"},
		{itemsOf(pod, "hostAliases"), "ip"},
		{itemsOf(pod, "imagePullSecrets"), "name"},
	}
	for _, container := range append(itemsOf(pod, "initContainers"), itemsOf(pod, "containers")...) {
		lists = append(lists, keyedList{itemsOf(container, "ports"), "containerPort"}, keyedList{itemsOf(container, "env"), "name"})
	}
	return lists
}

func itemsOf(fields map[string]any, name string) []map[string]any {
	list, _ := fields[name].([]any)
	var items []map[string]any
	for _, item := range list {
		if fields, ok := item.(map[string]any); ok {
			items = append(items, fields)
		}
	}
	return items
}

func hasAmbiguousList(kind schema.GroupKind, objects ...map[string]any) bool {
	for _, object := range objects {
		for _, list := range keyedLists(kind, object) {
			seen := map[string]bool{}
			for _, item := range list.items {
				key := fmt.Sprint(item[list.key])
				if seen[key] {
					return true
				}
				seen[key] = true
			}
		}
	}
	return false
}

// repeatedItem describes an item that not even server-side apply, with its second keys, can tell
// from another, or returns "".
func repeatedItem(kind schema.GroupKind, object map[string]any) string {
	for _, list := range keyedLists(kind, object) {
		seen := map[string]bool{}
		for _, item := range list.items {
			identity := fmt.Sprint(list.identity(item), item["whenUnsatisfiable"])
			if seen[identity] {
				return fmt.Sprintf("the %s %v", list.key, item[list.key])
			}
			seen[identity] = true
		}
	}
	return ""
}

func (l keyedList) identity(item map[string]any) string {
	protocol, _ := item["protocol"].(string)
	return fmt.Sprintf("%s=%v/%s", l.key, item[l.key], cmp.Or(protocol, "TCP"))
}

// standIns maps each stand-in key to the real one.
type standIns map[string]any

// makeKeysUnique replaces each item's key by one that also says its protocol and which repeat it is.
func makeKeysUnique(kind schema.GroupKind, objects ...map[string]any) standIns {
	keys := standIns{}
	for _, object := range objects {
		for _, list := range keyedLists(kind, object) {
			repeats := map[string]int{}
			for _, item := range list.items {
				identity := list.identity(item)
				repeats[identity]++
				standIn := fmt.Sprintf("%s#%d", identity, repeats[identity])
				keys[standIn], item[list.key] = item[list.key], standIn
			}
		}
	}
	return keys
}

func (s standIns) restore(kind schema.GroupKind, objects ...map[string]any) {
	for _, object := range objects {
		for _, list := range keyedLists(kind, object) {
			for _, item := range list.items {
				standIn, _ := item[list.key].(string)
				if key, replaced := s[standIn]; replaced {
					item[list.key] = key
				}
			}
		}
	}
}
