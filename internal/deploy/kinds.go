package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/apply"
	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/inventory"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/workload"
)

const discoveryLimit = time.Minute

// resolveKinds finds each object's kind on the server, or among the definitions that come with it.
func (p *pipeline) resolveKinds(objects []*manifest.Object, catalog *cluster.Catalog) ([]*step, error) {
	defined := definedKinds(objects)
	var steps []*step
	var problems problem.List
	for _, object := range objects {
		gvk := object.GroupVersionKind()
		kind, served := catalog.Lookup(gvk)
		definition, comesAlong := defined[gvk]
		if !served && comesAlong {
			kind = definition.kind
		}
		switch {
		case !served && !comesAlong:
			problems = append(problems, unknownKind(object, catalog))
		case kind.Namespaced && p.Input.Global:
			problems = append(problems, object.Problem(gvk.Kind+" is a namespaced kind", "deploy it with `kdeploy deploy`", "kind"))
		case !kind.Namespaced && !p.Input.Global:
			problems = append(problems, object.Problem(gvk.Kind+" is a cluster-scoped kind", "deploy it with `kdeploy global-deploy`", "kind"))
		default:
			steps = append(steps, &step{Change: apply.NewChange(object, kind), unserved: !served, definedBy: definition.object})
		}
	}
	return steps, problems.Err()
}

func unknownKind(object *manifest.Object, catalog *cluster.Catalog) problem.Problem {
	gvk := object.GroupVersionKind()
	if slices.Contains(catalog.Unavailable, gvk.Group) {
		unavailable := inventory.Unavailable(gvk.Group)
		return object.Problem(unavailable.Cause, unavailable.Remedy, "apiVersion")
	}
	cause := fmt.Sprintf("the cluster does not serve %s in %s", gvk.Kind, gvk.GroupVersion())
	var served []string
	for _, kind := range catalog.Named(gvk.Kind) {
		served = append(served, fmt.Sprintf("%s in %s", kind.Kind, kind.GroupVersion()))
	}
	if len(served) > 0 {
		return object.Problem(cause, "it serves "+strings.Join(served, " and "), "apiVersion")
	}
	return object.Problem(cause, "check the spelling, or install its CustomResourceDefinition first, with `kdeploy global-deploy`", "kind")
}

// definition is a CustomResourceDefinition among the templates, and a kind that it defines.
type definition struct {
	object *manifest.Object
	kind   cluster.Kind
}

func definedKinds(objects []*manifest.Object) map[schema.GroupVersionKind]definition {
	defined := map[schema.GroupVersionKind]definition{}
	for _, object := range objects {
		if workload.KindOf(object.Unstructured) != workload.Definition {
			continue
		}
		spec := func(path ...string) string {
			value, _, _ := unstructured.NestedString(object.Object, append([]string{"spec"}, path...)...)
			return value
		}
		versions, _, _ := unstructured.NestedSlice(object.Object, "spec", "versions")
		for _, version := range versions {
			fields, _ := version.(map[string]any)
			name, _ := fields["name"].(string)
			gvk := schema.GroupVersionKind{Group: spec("group"), Version: name, Kind: spec("names", "kind")}
			defined[gvk] = definition{object, cluster.Kind{GroupVersionKind: gvk, Plural: spec("names", "plural"), Namespaced: spec("scope") != "Cluster"}}
		}
	}
	return defined
}

// awaitKinds discovers again until the kinds that this deploy has just defined are served.
func (p *pipeline) awaitKinds(ctx context.Context, steps []*step) error {
	missing := slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return !s.unserved })
	for start := time.Now(); len(missing) > 0; {
		catalog, err := p.Cluster.Discover(ctx)
		if err != nil {
			return err
		}
		missing = slices.DeleteFunc(missing, func(s *step) bool {
			_, served := catalog.Lookup(s.Kind.GroupVersionKind)
			return served
		})
		switch {
		case len(missing) == 0:
		case time.Since(start) > discoveryLimit:
			return result.Expired{Problem: unknownKind(missing[0].Source, catalog)}
		case cluster.Sleep(ctx, 100*time.Millisecond) != nil:
			return ctx.Err()
		}
	}
	return nil
}

func kindsOf(steps []*step) []cluster.Kind {
	return cluster.KindsAmong(steps, func(s *step) cluster.Kind { return s.Kind })
}

// kindNames gives the steps' kinds as a stack's record has them: Kind.group.
func kindNames(steps []*step) (names []string) {
	for _, kind := range kindsOf(steps) {
		names = append(names, kind.GroupKind().String())
	}
	return names
}
