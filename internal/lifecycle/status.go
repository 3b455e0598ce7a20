package lifecycle

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/operation"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// Target names one stack.
type Target struct {
	Selector stack.Selector
	Global   bool
}

func (t Target) id() lease.ID { return lease.ID{Selector: t.Selector.String(), Global: t.Global} }

// Status puts the health of a stack's objects in res. With wait, it watches until each has a verdict.
func Status(ctx context.Context, env operation.Env, target Target, wait bool, res *result.Result) error {
	catalog, err := env.Survey(ctx, res)
	if err != nil {
		return err
	}
	known := Known{Namespace: env.Cluster.Namespace, Record: lease.Record{ID: target.id()}}
	if wait {
		if err := env.Locker().AwaitFree(ctx, known.ID); err != nil {
			return err
		}
	}
	seen, err := env.ReadLease(ctx, known.ID)
	if err != nil {
		return err
	}
	if seen != nil {
		known.Record, known.holder = seen.Record, seen.Holder()
	}
	objects, err := Members(ctx, env, catalog, target, known.Kinds)
	if err != nil {
		return err
	}
	known.objects = len(objects)
	res.Stacks, res.Labels, res.Expires = []result.Stack{known.summary()}, target.Selector.Labels(known.Labels), known.Expires

	definitions, err := env.ReadDefinitions(ctx, kindsOf(objects))
	if err != nil {
		return err
	}
	targets := make([]rollout.Target, len(objects))
	for i, object := range objects {
		targets[i] = rollout.Target{Resource: object.Kind.Resource(), Object: object.Whole(), Definition: definitions[object.Kind.GroupKind()]}
		if object.Kind == cluster.Secrets {
			env.Redactor.AddSecret(object.Whole())
		}
	}
	judge := env.Watcher(target.Selector).Check
	if wait {
		judge = env.Watcher(target.Selector).Await
	}
	for i, health := range judge(ctx, targets) {
		res.Resources = append(res.Resources, result.Resource{Ref: objects[i].Ref(), Health: health})
	}
	res.Addresses = env.Addresses(ctx, objects, wait)
	return checkRecord(env, known)
}

// checkRecord catches what the objects' own health cannot show.
func checkRecord(env operation.Env, known Known) error {
	name := stack.Name(known.Selector)
	switch {
	case known.Result == lease.Leftovers:
		return problem.Problem{Cause: name + " was destroyed, and only its data is left", Remedy: "`kdeploy destroy --delete-data` removes that too"}
	case known.objects == 0:
		return problem.Problem{
			Cause:  fmt.Sprintf("%s has no objects in namespace %s", name, known.Namespace),
			Remedy: "`kdeploy list` shows the stacks that there are",
		}
	case known.Result == lease.Unfinished:
		return problem.Problem{
			Cause:  "a deploy or destroy of " + name + " has not finished, so objects may be missing or old",
			Remedy: "if it is still running, pass --wait; if it was killed, run it again",
		}
	case known.Result != "" && known.Result != string(result.Success):
		env.Progress.Warn(fmt.Sprintf("the last deploy's result is %q, so objects of its templates may be missing or old", known.Result))
	}
	return nil
}

// Members reads in full the objects that were applied for a stack, less the Pods that `run` made.
// used are the kinds that its record names.
func Members(ctx context.Context, env operation.Env, catalog *cluster.Catalog, target Target, used []string) ([]inventory.Object, error) {
	members := func(request inventory.Request, used []string) ([]inventory.Object, error) {
		request.Selector = target.Selector
		live, err := env.TakeInventory(ctx, catalog, request, used)
		return slices.DeleteFunc(live.Objects, func(object inventory.Object) bool {
			applied, wasApplied := stack.AppliedLabels(object, object.Kind.Kind)
			_, fromRun := object.GetAnnotations()[stack.RunKey]
			return !wasApplied || fromRun || !target.Selector.Owns(object) || !target.Selector.Matches(applied) || metav1.GetControllerOf(object) != nil
		}), err
	}
	found, err := members(inventory.Request{Metadata: inventory.Kinds(catalog, target.Global)}, used)
	if err != nil {
		return nil, err
	}
	kinds := kindsOf(found)
	for _, kind := range kinds {
		used = append(slices.Clip(used), kind.GroupKind().String())
	}
	return members(inventory.Request{Whole: kinds}, used)
}

func kindsOf(objects []inventory.Object) []cluster.Kind {
	return cluster.KindsAmong(objects, func(o inventory.Object) cluster.Kind { return o.Kind })
}
