// Package label sets labels on live objects and their pod templates, declaratively:
// what one field manager set earlier and now leaves out goes away, and nobody else's is touched.
package label

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/lifecycle"
	"github.com/kdeploy/kdeploy/internal/operation"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// DefaultManager is the field manager under which labels are set.
const DefaultManager = "kdeploy-label"

// mostTries bounds how often an object is read again because it keeps changing.
const mostTries = 10

// Options say what to label. A nil map leaves its side as it is; an empty one clears it.
type Options struct {
	Objects        []string // as KIND/NAME; without any, the selector's stack
	Selector       stack.Selector
	Labels         map[string]string
	TemplateLabels map[string]string
	Manager        string
	ForceConflicts bool
}

type labeller struct {
	operation.Env
	Options
	catalog *cluster.Catalog
	stacks  []stack.Selector // whose keys must not change
}

// Run labels the objects, after checking that all of them can be. With no labels given it only shows.
func Run(ctx context.Context, env operation.Env, opts Options, res *result.Result) (err error) {
	res.Refused = true
	if slices.Contains([]string{"", stack.FieldManager, stack.KubectlManager, stack.KubectlClientSideManager}, opts.Manager) {
		return problem.Problem{
			Cause:  fmt.Sprintf("labels cannot be set under the field manager %q, since prune goes by what kdeploy and kubectl applied", opts.Manager),
			Remedy: "give --field-manager another name",
		}
	}
	l := &labeller{Env: env, Options: opts}
	if l.catalog, err = env.Survey(ctx, res); err != nil {
		return err
	}
	objects, err := l.find(ctx)
	if err != nil {
		return err
	}
	if opts.Labels == nil && opts.TemplateLabels == nil {
		res.Refused = false
		for _, object := range objects {
			res.Resources = append(res.Resources, l.newEdit(object).resource(""))
		}
		return nil
	}
	if err := l.findStacks(ctx); err != nil {
		return err
	}

	edits := make([]*edit, len(objects))
	if err := parallel.Each(l.Concurrency, objects, func(i int, object inventory.Object) (err error) {
		edits[i], err = l.untilFresh(ctx, object, true)
		return err
	}); err != nil {
		return err
	}
	res.Refused, res.Resources = false, make([]result.Resource, len(edits))
	return parallel.Each(l.Concurrency, edits, func(i int, planned *edit) error {
		if !planned.needed() {
			res.Resources[i] = planned.resource(result.Unchanged)
			return nil
		}
		if _, err := l.untilFresh(ctx, planned.Object, false); err != nil {
			res.Resources[i] = result.Resource{Ref: planned.Ref(), Action: result.Skipped, Health: result.Health{Message: "labelling it failed"}}
			return err
		}
		res.Resources[i] = planned.resource(result.Configured)
		return nil
	})
}

// untilFresh checks and sends an object's edit, and starts over whenever the object has changed.
func (l *labeller) untilFresh(ctx context.Context, object inventory.Object, dryRun bool) (*edit, error) {
	for try := 1; ; try++ {
		e := l.newEdit(object)
		if err := l.check(ctx, e); err != nil || !e.needed() {
			return e, err
		}
		err := l.send(ctx, e, dryRun)
		if err == nil || ctx.Err() != nil {
			return e, err
		}
		if !apierrors.IsConflict(err) || try == mostTries {
			return e, problem.Problem{Object: e.Ref().String(), Cause: fmt.Sprintf("the server refused the labels: %v", l.Cluster.Explain(err))}
		}
		if object, err = l.read(ctx, object.Kind, object.GetName()); err != nil {
			return e, err
		}
		if len(l.Objects) == 0 && !l.Selector.Owns(object) {
			return e, problem.Problem{Object: e.Ref().String(), Cause: "it has just left the stack", Remedy: "run the command again"}
		}
	}
}

func (l *labeller) find(ctx context.Context) ([]inventory.Object, error) {
	if len(l.Objects) == 0 {
		objects, err := lifecycle.Members(ctx, l.Env, l.catalog, lifecycle.Target{Selector: l.Selector}, nil)
		if err == nil && len(objects) == 0 {
			err = problem.Problem{Cause: stack.Name(l.Selector.String()) + " has no objects", Remedy: "`kdeploy list` shows the stacks that there are"}
		}
		return objects, err
	}
	objects := make([]inventory.Object, len(l.Objects))
	err := parallel.Each(l.Concurrency, l.Objects, func(i int, argument string) (err error) {
		word, name, _ := strings.Cut(argument, "/")
		kinds := l.catalog.Named(word)
		if len(kinds) == 0 || name == "" {
			return problem.Problem{Cause: fmt.Sprintf("%q is not the kind and name of an object", argument), Remedy: "write KIND/NAME, such as deployment/web"}
		}
		objects[i], err = l.read(ctx, kinds[0], name)
		return err
	})
	if err != nil {
		return nil, err
	}
	seen := map[result.Ref]bool{}
	return slices.DeleteFunc(objects, func(object inventory.Object) bool {
		defer func() { seen[object.Ref()] = true }()
		return seen[object.Ref()]
	}), nil
}

func (l *labeller) read(ctx context.Context, kind cluster.Kind, name string) (inventory.Object, error) {
	live, err := l.Cluster.Find(ctx, kind, name)
	switch {
	case err != nil:
		return inventory.Object{}, l.Cluster.Explain(err)
	case live == nil:
		return inventory.Object{}, problem.Problem{Object: kind.Ref(name).String(), Cause: "it does not exist in namespace " + l.Cluster.Namespace, Remedy: "check its name"}
	case kind == cluster.Secrets:
		l.Redactor.AddSecret(live)
	}
	return inventory.Object{Kind: kind, Object: live}, nil
}

func (l *labeller) findStacks(ctx context.Context) error {
	known, err := lifecycle.Find(ctx, l.Env, l.catalog, nil)
	l.stacks = []stack.Selector{l.Selector}
	for _, each := range known {
		l.stacks = append(l.stacks, each.Pairs())
	}
	return err
}
