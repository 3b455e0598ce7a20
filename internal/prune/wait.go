package prune

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/cluster/watch"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/result"
)

// WaitLimit is how long deleted objects may take to go.
const WaitLimit = 5 * time.Minute

// noticeableWait is how long a wait may be before the user is told what it is for.
const noticeableWait = 2 * time.Second

// AwaitGone waits until the objects no longer exist. When ctx's time is up it names each that
// remains, with the finalizers that hold it.
func AwaitGone(ctx context.Context, client *cluster.Client, progress result.Progress, objects []cluster.Object) error {
	kinds := cluster.KindsOf(objects)
	return parallel.Each(len(kinds), kinds, func(_ int, kind cluster.Kind) error {
		ofKind := slices.DeleteFunc(slices.Clone(objects), func(object cluster.Object) bool { return object.Kind != kind })
		remaining, err := awaitGone(ctx, client, progress, kind, "", ofKind)
		if ctx.Err() != context.DeadlineExceeded {
			return err
		}
		return parallel.Each(1, remaining, func(_ int, object metav1.Object) error { return stuck(kind, object) })
	})
}

// awaitGone watches the objects of one kind that match a field selector. It returns those of objects that remain, as last seen.
func awaitGone(ctx context.Context, client *cluster.Client, progress result.Progress, kind cluster.Kind, fields string, objects []cluster.Object) (remaining []metav1.Object, err error) {
	left := make(map[types.UID]metav1.Object, len(objects))
	for _, object := range objects {
		left[object.GetUID()] = object.Object
	}
	var mutex sync.Mutex
	defer time.AfterFunc(noticeableWait, func() {
		mutex.Lock()
		defer mutex.Unlock()
		noteFinalizers(progress, kind, left)
	}).Stop()
	watching, stop := context.WithCancel(ctx)
	defer stop()
	watch.Metadata(client, kind, fields).Follow(watching, func(event watch.Event[*metav1.PartialObjectMetadata]) {
		mutex.Lock()
		defer mutex.Unlock()
		crdGone := event.ListFailed && kind.Custom() && apierrors.IsNotFound(event.Err)
		present := sets.New[types.UID]()
		for _, object := range event.Objects {
			switch present.Insert(object.UID); {
			case left[object.UID] == nil:
			case event.Deleted:
				delete(left, object.UID)
			default:
				if left[object.UID] = object; event.Listed && isHalfDeleted(kind, object) {
					_ = client.Delete(ctx, kind, object) // the watch shows whether that helped
				}
			}
		}
		if event.Listed || crdGone {
			maps.DeleteFunc(left, func(uid types.UID, _ metav1.Object) bool { return !present.Has(uid) })
		} else if event.ListFailed {
			err = event.Err
		}
		if len(left) == 0 || err != nil {
			stop()
		}
	})
	for _, object := range objects {
		if last, found := left[object.GetUID()]; found {
			remaining = append(remaining, last)
		}
	}
	if len(remaining) > 0 && err == nil {
		err = ctx.Err()
	}
	return remaining, err
}

// noteFinalizers says which finalizers hold the objects up.
func noteFinalizers(progress result.Progress, kind cluster.Kind, objects map[types.UID]metav1.Object) {
	held := map[string][]string{}
	for _, object := range objects {
		if finalizers := strings.Join(object.GetFinalizers(), ", "); finalizers != "" {
			held[finalizers] = append(held[finalizers], kind.Ref(object.GetName()).String())
		}
	}
	for _, finalizers := range slices.Sorted(maps.Keys(held)) {
		progress.Note(fmt.Sprintf("waiting for the finalizer %s to release %s", finalizers, nameSome(slices.Sorted(slices.Values(held[finalizers])))))
	}
}

// isHalfDeleted spots a Pod that nothing holds. The server removes a finished Pod in two steps, and
// leaves it after the first if the connection breaks there.
func isHalfDeleted(kind cluster.Kind, object metav1.Object) bool {
	grace := object.GetDeletionGracePeriodSeconds()
	return kind.GroupKind() == kube.Pod && object.GetDeletionTimestamp() != nil && grace != nil && *grace == 0 && len(object.GetFinalizers()) == 0
}

func stuck(kind cluster.Kind, object metav1.Object) error {
	p := problem.Problem{Object: kind.Ref(object.GetName()).String(), Cause: "it has not gone yet", Remedy: "run the command again to go on waiting"}
	if finalizers := object.GetFinalizers(); len(finalizers) > 0 {
		p.Cause = "its deletion is blocked by the finalizer " + strings.Join(finalizers, ", ")
		p.Remedy = "see to the controller that should remove it, then run the command again"
	}
	return result.Expired{Problem: p}
}
