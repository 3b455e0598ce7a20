// Package logs shows the output of a stack's pods.
package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/cluster/watch"
	"github.com/kdeploy/kdeploy/internal/command"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/podlogs"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// Options are what the user asked for.
type Options struct {
	ID      lease.ID
	Objects []string // as KIND/NAME; none means the whole stack
	Filter  podlogs.Filter
	Since   *time.Duration
	Follow  bool
	// Print shows one line. If it is nil, the lines go into the result.
	Print func(source, line string)
}

// viewer is one run of the command.
type viewer struct {
	command.Env
	Options
	owners  *owners
	secrets *stackSecrets
	reader  *podlogs.Reader
	wanted  []types.UID // the objects that were named
}

// Run shows what the stack's containers have written and, with Follow, what they write until ctx ends.
func Run(ctx context.Context, env command.Env, opts Options, res *result.Result) error {
	catalog, err := env.Discover(ctx, res)
	if err != nil {
		return err
	}
	record, err := env.Locker.PeekRecord(ctx, opts.ID)
	if err != nil {
		return err
	}
	if opts.Since != nil {
		opts.Filter.Since = env.Cluster.ServerTime(time.Now()).Add(-*opts.Since)
	}
	v := &viewer{Env: env, Options: opts, owners: newOwners(env, catalog, record), reader: podlogs.NewReader(env.Cluster)}
	var errs []error
	for _, argument := range opts.Objects {
		uid, err := v.owners.named(ctx, argument)
		v.wanted, errs = append(v.wanted, uid), append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	v.secrets = readStackSecrets(ctx, env.Cluster, record)
	v.reader.MaskedOldValues = v.secrets.areStored
	listed, _ := v.allPods().List(ctx)
	if listed.Err != nil {
		return v.explainList(listed.Err)
	}
	pods, err := v.pick(ctx, listed.Objects)
	if err == nil {
		err = v.check(pods, record)
	}
	switch {
	case err != nil:
		return err
	case opts.Follow:
		return v.follow(ctx, pods)
	}
	return v.show(ctx, pods, res)
}

func (v *viewer) allPods() watch.Source[*unstructured.Unstructured] {
	return watch.Objects(v.Cluster, watch.Query{Resource: cluster.Pods.Resource(), Namespace: v.Cluster.Namespace})
}

func (v *viewer) explainList(err error) error {
	if apierrors.IsForbidden(err) {
		return problem.Problem{Cause: "this user may not list pods", Remedy: "grant this user list and watch on pods"}
	}
	return fmt.Errorf("cannot list pods: %w", v.Cluster.Explain(err))
}

// pick returns the pods that were asked for, oldest first.
func (v *viewer) pick(ctx context.Context, objects []*unstructured.Unstructured) (pods []*corev1.Pod, err error) {
	for _, object := range objects {
		chain, err := v.owners.chain(ctx, cluster.Object{Kind: cluster.Pods, Object: object})
		if err != nil {
			return nil, err
		}
		if chain != nil {
			v.secrets.readFor(ctx, object) // one pod may print what it got from another
		}
		if chain == nil || len(v.wanted) > 0 && !sets.New(chain...).HasAny(v.wanted...) {
			continue
		}
		pod, err := kube.Typed[corev1.Pod](object)
		if err != nil {
			return nil, fmt.Errorf("cannot read Pod/%s: %w", object.GetName(), err)
		}
		pods = append(pods, pod)
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return pods, nil
}

// check tells a mistake from a stack that has nothing to show just now.
func (v *viewer) check(pods []*corev1.Pod, record lease.Record) error {
	containers, name := sets.New[string](), stack.Name(record.Selector)
	for _, pod := range pods {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			containers.Insert(container.Name)
		}
	}
	switch wanted := v.Filter.Container; {
	case len(pods) == 0 && record.Version == 0 && len(v.wanted) == 0:
		return problem.Problem{Cause: fmt.Sprintf("%s has no pods in namespace %s", name, v.Cluster.Namespace), Remedy: "`kdeploy list` shows the stacks that there are"}
	case len(pods) == 0 && record.Sleep.Asleep():
		v.Progress.Note(name + " is asleep, so there are no pods; `kdeploy wake` starts them")
	case len(pods) == 0:
		v.Progress.Note("there are no pods at present")
	case wanted != "" && !containers.Has(wanted):
		return problem.Problem{Cause: fmt.Sprintf("no pod has a container named %q", wanted), Remedy: "choose from " + strings.Join(sets.List(containers), ", ")}
	case slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return len(v.Filter.Containers(pod)) > 0 }):
	case v.Filter.Previous:
		v.Progress.Note("no container has restarted")
	default:
		v.Progress.Note("no container has started yet")
	}
	return nil
}

// maskSecrets reads every pod's Secrets before any line is shown, since one pod may print what it got from another.
// It says for each pod why its output may not be shown, if so.
func (v *viewer) maskSecrets(ctx context.Context, pods []*corev1.Pod) []error {
	const podsAtOnce = 8
	failures := make([]error, len(pods))
	_ = parallel.Each(podsAtOnce, pods, func(i int, pod *corev1.Pod) error {
		failures[i] = v.reader.MaskSecrets(ctx, pod)
		return nil
	})
	return failures
}

// show prints each container's log in turn. One that cannot be read does not stop the others.
func (v *viewer) show(ctx context.Context, pods []*corev1.Pod, res *result.Result) error {
	var errs []error
	for i, withheld := range v.maskSecrets(ctx, pods) {
		pod, containers := pods[i], v.Filter.Containers(pods[i])
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if withheld = cmp.Or(withheld, v.reader.CheckNotChanged(pod, v.Filter)); withheld != nil && len(containers) > 0 {
			errs = append(errs, withheld)
			continue
		}
		resource := result.Resource{Ref: cluster.Pods.Ref(pod.Name)}
		for _, container := range containers {
			log := result.Log{Pod: pod.Name, Container: container, Previous: v.Filter.Previous, Lines: []string{}}
			errs = append(errs, v.reader.Read(ctx, pod, container, v.Filter, func(_ time.Time, line string) {
				if v.Print != nil {
					v.Print(podlogs.Source(pod, container), line)
				} else {
					log.Lines = append(log.Lines, line)
				}
			}))
			resource.Logs = append(resource.Logs, log)
		}
		if v.Print == nil {
			res.Refused, res.Resources = false, append(res.Resources, resource)
		}
	}
	return errors.Join(errs...)
}
