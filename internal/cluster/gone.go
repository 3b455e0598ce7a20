package cluster

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/kdeploy/kdeploy/internal/workload"
)

// AwaitGone waits until none of the objects, all of one kind and found by narrow, exists any more.
// When ctx ends first it returns those that remain, as they were last seen.
func (c *Client) AwaitGone(ctx context.Context, kind Kind, narrow metav1.ListOptions, objects []metav1.Object) (remaining []metav1.Object, err error) {
	left := make(map[types.UID]metav1.Object, len(objects))
	for _, object := range objects {
		left[object.GetUID()] = object
	}
	for len(left) > 0 && err == nil {
		if err = c.followDeletions(ctx, kind, narrow, left); err == nil && len(left) > 0 {
			err = Sleep(ctx, 500*time.Millisecond)
		}
	}
	for _, object := range objects {
		if last, ok := left[object.GetUID()]; ok {
			remaining = append(remaining, last)
		}
	}
	return remaining, err
}

// followDeletions takes objects out of left as they go, for as long as one watch lasts.
func (c *Client) followDeletions(ctx context.Context, kind Kind, narrow metav1.ListOptions, left map[types.UID]metav1.Object) error {
	items, version, err := c.listMetadata(ctx, kind, narrow)
	if err != nil && (!kind.Custom() || !apierrors.IsNotFound(err)) { // a custom kind's objects go with its definition
		return err
	}
	present := make(map[types.UID]metav1.Object, len(items))
	for i := range items {
		present[items[i].UID] = &items[i]
	}
	for uid := range left {
		if left[uid] = present[uid]; left[uid] == nil {
			delete(left, uid)
		} else if halfDeleted(kind, left[uid]) {
			_ = c.Delete(ctx, kind, left[uid]) // the watch shows whether that helped
		}
	}
	if len(left) == 0 {
		return nil
	}
	narrow.ResourceVersion = version
	watcher, err := c.Metadata.Resource(kind.Resource()).Namespace(c.NamespaceFor(kind)).Watch(ctx, narrow)
	if err != nil {
		return ctx.Err() // listing again does the job where watching is not allowed
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		object, ok := event.Object.(*metav1.PartialObjectMetadata)
		switch {
		case !ok:
			return nil
		case event.Type == watch.Deleted:
			delete(left, object.UID)
		case left[object.UID] != nil:
			left[object.UID] = object
		}
		if len(left) == 0 {
			break
		}
	}
	return nil
}

// halfDeleted spots a Pod that nothing holds. The server removes a finished Pod in two steps, and
// leaves it after the first if the connection breaks there.
func halfDeleted(kind Kind, object metav1.Object) bool {
	grace := object.GetDeletionGracePeriodSeconds()
	return kind.GroupKind() == workload.Pod && object.GetDeletionTimestamp() != nil && grace != nil && *grace == 0 && len(object.GetFinalizers()) == 0
}
