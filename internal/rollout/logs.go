package rollout

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/podlogs"
)

// drainLogs returns once all output of the targets with StreamLogs has been reported.
func (tr *tracker) drainLogs(logs *podlogs.Follower) {
	logs.Drain(func(ctx context.Context) {
		for _, t := range tr.targets {
			if t.StreamLogs && kube.KindOf(t.Object) == kube.Job {
				logs.Follow(tr.listJobPods(ctx, t))
			}
		}
	})
}

// listJobPods asks the server, because the watch on a Job can report its end before the watch on
// its pods has caught up.
func (tr *tracker) listJobPods(ctx context.Context, job *trackedTarget) (pods []*corev1.Pod) {
	list, err := tr.Cluster.Core.Pods(job.Object.GetNamespace()).List(ctx, metav1.ListOptions{LabelSelector: job.podSelector})
	if err != nil {
		if ctx.Err() == nil {
			tr.Progress.Warn(fmt.Sprintf("the logs of %s may be incomplete: %v", job.Ref(), err))
		}
		return nil
	}
	for i := range list.Items {
		if metav1.IsControlledBy(&list.Items[i], job.Object) {
			pods = append(pods, &list.Items[i])
		}
	}
	return pods
}
