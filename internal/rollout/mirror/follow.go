// Package mirror keeps a local copy of some of a cluster's objects. Unlike an informer it says when
// the copy cannot be trusted, keeps the last state of what was deleted, and logs nothing.
package mirror

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/kdeploy/kdeploy/internal/cluster"
)

const (
	// watchSpan is how long one watch lasts. A connection that outlives it has died silently.
	watchSpan    = time.Minute
	watchOverrun = 10 * time.Second

	firstPause   = 100 * time.Millisecond
	longestPause = 2 * time.Second
	// A refusal is asked again, if rarely, because a server that is starting refuses everyone.
	longestRefusedPause = 30 * time.Second
)

var errDropped = errors.New("the watch was dropped")

// Query names the objects to copy.
type Query struct {
	Resource       schema.GroupVersionResource
	Namespace      string
	Labels, Fields string
}

// Update is one piece of news about a query. With no field set, it says that the watch works again.
type Update struct {
	Listed  bool // Objects are all that there are
	Deleted bool // Objects are gone, or no longer match
	Objects []*unstructured.Unstructured
	Err     error
}

// List reads the query's objects once. It returns the version from which to watch them.
func List(ctx context.Context, client *cluster.Client, query Query) (update Update, version string) {
	list, err := client.List(ctx, query.Resource, query.Namespace, metav1.ListOptions{LabelSelector: query.Labels, FieldSelector: query.Fields})
	if err != nil {
		return Update{Err: err}, ""
	}
	update.Listed = true
	for i := range list.Items {
		update.Objects = append(update.Objects, &list.Items[i])
	}
	return update, list.GetResourceVersion()
}

// Follow sends the query's objects and then every change to them, until ctx ends.
func Follow(ctx context.Context, client *cluster.Client, query Query, send func(Update)) {
	follower := follower{client: client, query: query, send: send}
	pause := firstPause
	for {
		began := time.Now()
		err := follower.catchUp(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			follower.broken = true
			send(Update{Err: err})
		}
		if time.Since(began) > longestPause {
			pause = firstPause
		}
		if cluster.Sleep(ctx, pause) != nil {
			return
		}
		if apierrors.IsForbidden(err) {
			pause = min(4*pause, longestRefusedPause)
		} else {
			pause = min(2*pause, longestPause)
		}
	}
}

type follower struct {
	client  *cluster.Client
	query   Query
	send    func(Update)
	version string // where the next watch starts; "" calls for a list
	broken  bool
}

// catchUp lists if it must, and then watches until the watch ends.
func (f *follower) catchUp(ctx context.Context) error {
	if f.version == "" {
		update, version := List(ctx, f.client, f.query)
		if update.Err != nil {
			return update.Err
		}
		f.version, f.broken = version, false
		f.send(update)
	}
	err := f.watch(ctx)
	// An answer from the server means that this version has expired or that the account may only
	// list. Either way a list is the way on, and the copy is not at fault unless that fails too.
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		f.version = ""
		return nil
	}
	return err
}

func (f *follower) watch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, watchSpan+watchOverrun)
	defer cancel()
	stream, err := f.client.Dynamic.Resource(f.query.Resource).Namespace(f.query.Namespace).Watch(ctx, metav1.ListOptions{
		LabelSelector:       f.query.Labels,
		FieldSelector:       f.query.Fields,
		ResourceVersion:     f.version,
		AllowWatchBookmarks: true,
		TimeoutSeconds:      ptr.To(int64(watchSpan.Seconds())),
	})
	if err != nil {
		return err
	}
	defer stream.Stop()
	if f.broken {
		f.broken = false
		f.send(Update{})
	}
	began := time.Now()
	for event := range stream.ResultChan() {
		object, isObject := event.Object.(*unstructured.Unstructured)
		if event.Type == watch.Error || !isObject {
			f.version = ""
			return errDropped
		}
		f.version = object.GetResourceVersion()
		if event.Type != watch.Bookmark {
			f.send(Update{Deleted: event.Type == watch.Deleted, Objects: []*unstructured.Unstructured{object}})
		}
	}
	if ctx.Err() != nil || time.Since(began) < watchSpan-time.Second {
		return errDropped
	}
	return nil
}
