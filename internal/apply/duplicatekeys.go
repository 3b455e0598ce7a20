package apply

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/kube"
)

// A strategic merge tells list items apart by one key. Some lists may repeat that key: port 53 for
// both UDP and TCP, or an env name twice. A plain patch then loses items without a word.

// keyedList is a list whose items are merged by key.
type keyedList struct {
	items []map[string]any
	key   string
}

func keyedLists(kind schema.GroupKind, object map[string]any) []keyedList {
	if kind == kube.Service {
		return []keyedList{{kube.ItemsAt(kube.MapAt(object, "spec"), "ports"), "port"}}
	}
	path := kube.PodSpecPath(kind)
	if path == nil {
		return nil
	}
	pod := kube.MapAt(object, path...)
	lists := []keyedList{
		{kube.ItemsAt(pod, "topologySpreadConstraints"), "topologyKey"},
		{kube.ItemsAt(pod, "hostAliases"), "ip"},
		{kube.ItemsAt(pod, "imagePullSecrets"), "name"},
	}
	for _, container := range append(kube.ItemsAt(pod, "initContainers"), kube.ItemsAt(pod, "containers")...) {
		lists = append(lists, keyedList{kube.ItemsAt(container, "ports"), "containerPort"}, keyedList{kube.ItemsAt(container, "env"), "name"})
	}
	return lists
}

func hasDuplicateKeys(kind schema.GroupKind, objects ...map[string]any) bool {
	identities := map[string]string{} // a port may also be UDP in one object and TCP in another
	for _, object := range objects {
		for _, list := range keyedLists(kind, object) {
			seen := map[string]bool{}
			for _, item := range list.items {
				key, identity := fmt.Sprint(list.key, "=", item[list.key]), list.identity(item)
				if seen[key] || cmp.Or(identities[key], identity) != identity {
					return true
				}
				seen[key], identities[key] = true, identity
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

// placeholders maps each placeholder key to the real one.
type placeholders map[string]any

// makeKeysUnique replaces each item's key by one that also says its protocol and which repeat it is.
func makeKeysUnique(kind schema.GroupKind, objects ...map[string]any) placeholders {
	keys := placeholders{}
	for _, object := range objects {
		for _, list := range keyedLists(kind, object) {
			repeats := map[string]int{}
			for _, item := range list.items {
				identity := list.identity(item)
				repeats[identity]++
				placeholder := fmt.Sprintf("%s#%d", identity, repeats[identity])
				keys[placeholder], item[list.key] = item[list.key], placeholder
			}
		}
	}
	return keys
}

func (s placeholders) restore(kind schema.GroupKind, objects ...map[string]any) {
	for _, object := range objects {
		for _, list := range keyedLists(kind, object) {
			for _, item := range list.items {
				placeholder, _ := item[list.key].(string)
				if key, replaced := s[placeholder]; replaced {
					item[list.key] = key
				}
			}
		}
	}
}
