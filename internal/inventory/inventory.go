// Package inventory finds the live objects that a selector matches, and knows where it could not look.
package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/parallel"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// listsAtOnce covers a plain cluster's kinds in one round trip, within one connection's streams.
const listsAtOnce = 64

// Object is a live object: all of it, or only its metadata.
type Object struct {
	Kind cluster.Kind
	metav1.Object
}

// Ref names the object.
func (o Object) Ref() result.Ref { return o.Kind.Ref(o.GetName()) }

// Whole is the object with its spec and status, or nil if only its metadata was read.
func (o Object) Whole() *unstructured.Unstructured {
	whole, _ := o.Object.(*unstructured.Unstructured)
	return whole
}

// Request says what to look for.
type Request struct {
	Selector stack.Selector
	Whole    []cluster.Kind // kinds to read in full
	Metadata []cluster.Kind // more kinds; those in Whole, at whatever version, are not read again
}

// Inventory is what was found.
type Inventory struct {
	Objects []Object // by kind and name
	Failed  map[cluster.Kind]error
}

// Kinds lists the kinds in which a stack can have objects: all of one scope that can be listed and
// deleted, less those that only the cluster itself writes.
func Kinds(catalog *cluster.Catalog, global bool) []cluster.Kind {
	return slices.DeleteFunc(catalog.Deletable(!global), func(kind cluster.Kind) bool {
		return !kind.Custom() && (kind.Kind == "Event" || kind.Kind == "ControllerRevision")
	})
}

// Take lists every kind at once.
func Take(ctx context.Context, client *cluster.Client, request Request) Inventory {
	kinds := slices.Clone(request.Whole)
	for _, kind := range request.Metadata {
		if !slices.ContainsFunc(request.Whole, func(whole cluster.Kind) bool { return whole.GroupKind() == kind.GroupKind() }) {
			kinds = append(kinds, kind)
		}
	}
	found := make([][]Object, len(kinds))
	failures := make([]error, len(kinds))
	_ = parallel.Each(listsAtOnce, kinds, func(i int, kind cluster.Kind) error {
		found[i], failures[i] = list(ctx, client, kind, request.Selector.String(), i < len(request.Whole))
		return nil
	})
	inventory := Inventory{Objects: slices.Concat(found...), Failed: map[cluster.Kind]error{}}
	for i, err := range failures {
		if err != nil {
			inventory.Failed[kinds[i]] = client.Explain(err)
		}
	}
	slices.SortStableFunc(inventory.Objects, func(a, b Object) int {
		return cmp.Or(cmp.Compare(a.Kind.Kind, b.Kind.Kind), cmp.Compare(a.GetName(), b.GetName()))
	})
	return inventory
}

func list(ctx context.Context, client *cluster.Client, kind cluster.Kind, selector string, whole bool) (objects []Object, err error) {
	if whole {
		list, err := client.List(ctx, kind.Resource(), client.NamespaceFor(kind), metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			objects = append(objects, Object{kind, &list.Items[i]})
		}
		return objects, nil
	}
	if kind.Custom() {
		ctx = cluster.Impatient(ctx)
	}
	items, err := client.ListMetadata(ctx, kind, selector)
	for i := range items {
		objects = append(objects, Object{kind, &items[i]})
	}
	return objects, err
}

// Check decides whether the inventory is whole enough to act on. used are the kinds, as Kind.group,
// that the stack is known to have: not seeing one of those is an error. So is any failure to list one
// of Kubernetes' own kinds, short of not being allowed to. Other gaps come back as warnings.
func (v Inventory) Check(catalog *cluster.Catalog, used []string) (warnings []string, err error) {
	var problems problem.List
	var forbidden []string
	for kind, err := range v.Failed {
		resource := kind.Resource().GroupResource().String()
		needed := slices.Contains(used, kind.GroupKind().String())
		switch {
		case apierrors.IsForbidden(err) && needed:
			problems = append(problems, problem.Problem{
				Cause:  fmt.Sprintf("the stack uses %s, and this account may not list them, so their state is unknown", resource),
				Remedy: "grant it list on " + resource,
			})
		case apierrors.IsForbidden(err):
			forbidden = append(forbidden, kind.Plural)
		case needed || !kind.Custom():
			problems = append(problems, listFailure(resource, err))
		case !apierrors.IsNotFound(err): // not found: its definition has just been deleted
			warnings = append(warnings, fmt.Sprintf("skipped %s, which cannot be listed: %v", resource, err))
		}
	}
	for _, group := range catalog.Unavailable {
		if slices.ContainsFunc(used, func(kind string) bool { return schema.ParseGroupKind(kind).Group == group }) {
			problems = append(problems, Unavailable(group))
		} else {
			warnings = append(warnings, fmt.Sprintf("skipped the API group %s, which is unavailable", group))
		}
	}
	if slices.Sort(forbidden); len(forbidden) > 0 {
		warnings = append(warnings, "skipped kinds that this account may not list: "+strings.Join(slices.Compact(forbidden), ", "))
	}
	slices.Sort(warnings)
	slices.SortFunc(problems, func(a, b problem.Problem) int { return cmp.Compare(a.Cause, b.Cause) })
	return warnings, slices.Compact(problems).Err()
}

func listFailure(resource string, err error) problem.Problem {
	if p := problem.From(err)[0]; p.Remedy != "" {
		return p
	}
	return problem.Problem{Cause: fmt.Sprintf("cannot list %s: %v", resource, err), Remedy: "run the command again when the cluster is well"}
}

// Unavailable is the problem of needing an API group that does not answer.
func Unavailable(group string) problem.Problem {
	return problem.Problem{
		Cause:  fmt.Sprintf("the stack uses the API group %s, which is unavailable", group),
		Remedy: "`kubectl get apiservices` shows why; run the command again when it is back",
	}
}

// Stacks counts the objects of each stack that has marked any, by canonical selector.
func (v Inventory) Stacks() map[string]int {
	counts := map[string]int{}
	for _, object := range v.Objects {
		if mark, marked := stack.ProvenMark(object, object.Kind.Kind); marked {
			counts[mark]++
		}
	}
	return counts
}
