package logs

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/cluster/watch"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/podlogs"
)

// Logged implements podlogs.Sink.
func (v *viewer) Logged(source, line string) { v.Print(source, line) }

// Warn implements podlogs.Sink.
func (v *viewer) Warn(messages ...string) { v.Progress.Warn(messages...) }

// following is the state of --follow.
type following struct {
	*viewer
	follower *podlogs.Follower
	pods     sets.Set[types.UID]
	watched  sets.Set[string] // the Secrets that are being watched
	watches  sync.WaitGroup
}

// follow shows the output of pods, and of those that come later, until ctx ends.
func (v *viewer) follow(ctx context.Context, pods []*corev1.Pod) error {
	ctx, stop := context.WithCancelCause(ctx)
	v.reader.ForEachPod = true
	v.maskSecrets(ctx, pods) // the follower reports the failures
	f := &following{viewer: v, pods: sets.New[types.UID](), watched: sets.New[string]()}
	f.follower = v.reader.NewOpenEndedFollower(ctx, v, v.Filter, pods, stop)
	f.add(ctx, pods)
	v.allPods().Follow(ctx, func(update watch.Update) {
		if err := f.update(ctx, update); err != nil {
			stop(err)
		}
	})
	f.follower.Stop()
	f.watches.Wait()
	return context.Cause(ctx)
}

func (f *following) update(ctx context.Context, update watch.Update) error {
	if update.ListFailed {
		f.Warn("new pods may be shown late: " + f.explainList(update.Err).Error())
	}
	pods, err := f.pick(ctx, update.Objects)
	if err != nil {
		return err
	}
	f.add(ctx, pods)
	sent := sets.New[types.UID]()
	for _, object := range update.Objects {
		sent.Insert(object.GetUID())
	}
	for pod := range f.pods {
		if update.Deleted && sent.Has(pod) || update.Listed && !sent.Has(pod) {
			f.follower.Forget(pod)
			f.pods.Delete(pod)
		}
	}
	return nil
}

func (f *following) add(ctx context.Context, pods []*corev1.Pod) {
	for _, pod := range pods {
		f.pods.Insert(pod.UID)
		for _, name := range kube.ExposedSecrets(pod) {
			if !f.watched.Has(name) {
				f.watched.Insert(name)
				f.watches.Go(func() { f.keepMasked(ctx, name) })
			}
		}
	}
	f.follower.Follow(pods)
}

// keepMasked reads each new value of a Secret, which a running pod sees if it has mounted it. The client masks what it reads.
func (f *following) keepMasked(ctx context.Context, secret string) {
	query := watch.Query{Resource: cluster.Secrets.Resource(), Namespace: f.Cluster.Namespace, Fields: fields.OneTermEqualSelector("metadata.name", secret).String()}
	watch.Objects(f.Cluster, query).Follow(ctx, func(update watch.Update) {
		if update.ListFailed {
			_, _ = f.Cluster.Find(ctx, cluster.Secrets, secret) // for a user who may only get it, at each of the watch's retries
		}
	})
}
