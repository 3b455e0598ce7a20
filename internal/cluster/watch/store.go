package watch

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// Entry is an object as a Store keeps it, and the keys by which it is indexed.
type Entry struct {
	Object metav1.Object
	Keys   []string
}

// Store is an indexed copy of a query's objects, built from its updates. It is not safe for concurrent use.
type Store struct {
	// Listed says that a list has succeeded, so an object that is missing from the store did not exist.
	Listed bool
	// Err is why the store may now be out of date.
	Err error

	toEntry func(*unstructured.Unstructured) (Entry, error)
	entries map[types.UID]Entry
	index   map[string]map[types.UID]metav1.Object
	deleted map[types.UID]metav1.Object
}

// NewStore returns an empty store that converts and indexes objects with toEntry.
func NewStore(toEntry func(*unstructured.Unstructured) (Entry, error)) *Store {
	return &Store{
		toEntry: toEntry,
		entries: map[types.UID]Entry{},
		index:   map[string]map[types.UID]metav1.Object{},
		deleted: map[types.UID]metav1.Object{},
	}
}

// Apply stores an update. It returns the keys whose objects changed; all says that any key may be affected.
func (s *Store) Apply(update Update) (keys []string, all bool) {
	all = update.Listed || update.Err != nil || s.Err != nil
	s.Err = update.Err
	if update.Listed {
		s.Listed = true
		for uid := range s.entries {
			s.remove(uid)
		}
	}
	for _, object := range update.Objects {
		entry, err := s.toEntry(object)
		if err != nil {
			s.Err, all = err, true
			continue
		}
		uid := object.GetUID()
		keys = append(keys, s.remove(uid)...)
		if !all {
			keys = append(keys, entry.Keys...)
		}
		if update.Deleted {
			s.deleted[uid] = entry.Object
			continue
		}
		s.entries[uid] = entry
		for _, key := range entry.Keys {
			if s.index[key] == nil {
				s.index[key] = map[types.UID]metav1.Object{}
			}
			s.index[key][uid] = entry.Object
		}
	}
	return keys, all
}

func (s *Store) remove(uid types.UID) (keys []string) {
	entry, found := s.entries[uid]
	if !found {
		return nil
	}
	for _, key := range entry.Keys {
		delete(s.index[key], uid)
	}
	delete(s.entries, uid)
	s.deleted[uid] = entry.Object
	return entry.Keys
}

// Get returns an object. If it no longer exists, that is its last known state, or nil.
func (s *Store) Get(uid types.UID) (object metav1.Object, exists bool) {
	if entry, found := s.entries[uid]; found {
		return entry.Object, true
	}
	return s.deleted[uid], false
}

// Count is how many objects are indexed under key.
func (s *Store) Count(key string) int { return len(s.index[key]) }

// Find returns the objects indexed under key, sorted by name.
func (s *Store) Find(key string) []metav1.Object {
	return slices.SortedFunc(maps.Values(s.index[key]), func(a, b metav1.Object) int { return cmp.Compare(a.GetName(), b.GetName()) })
}
