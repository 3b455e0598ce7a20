package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/input"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

func lifeOf(bundle input.Bundle, live Live) lease.Life {
	life := live.Record.Life
	life.Succeeded, life.Name, life.Once = live.HasSucceeded(bundle.Selector), bundle.Isolation.Name, slices.Clone(life.Once)
	return life
}

// checkName refuses to rename a stack that has objects: one forgotten flag would start it again on empty volumes.
func checkName(bundle input.Bundle, steps []Step, live Live) error {
	members := live.members(bundle.Selector)
	was, known := live.Record.Life.Name, true
	// A release that knows nothing of isolation may have deployed the stack since, and left its name in the Lease.
	outdated := was != "" && live.Record.LastDeploy == nil && live.Record.Result != lease.Leftovers
	if live.Record.Result == "" || outdated {
		if shown, isShown := nameShownBy(members, bundle, steps); isShown || !outdated {
			was, known = shown, isShown
		}
	}
	if was == bundle.Isolation.Name || len(members) == 0 && len(live.Record.PVCs) == 0 {
		return nil
	}
	before, flags := "without --isolate", "leave out --isolate"
	if was != "" {
		before, flags = "with --isolate under the name "+was, "pass --isolate --name "+was
	} else if !known {
		before, flags = "under other names", "give --isolate and --name as its last deploy did"
	}
	return problem.Problem{
		Cause:  fmt.Sprintf("%s was deployed %s, and this deploy would rename its objects and start it again without its data", stack.Name(bundle.Selector.String()), before),
		Remedy: flags + "; or first remove the stack with `kdeploy destroy --delete-data`",
	}
}

// nameShownBy tells the name of a stack that has no record from its objects' names, if they show it.
func nameShownBy(members []cluster.Object, bundle input.Bundle, steps []Step) (name string, known bool) {
	liveNames := sets.New[kube.Name]()
	for _, object := range members {
		liveNames.Insert(object.ID())
	}
	// Other prefixes are not tried: a template may have dropped one of its own.
	now := bundle.Isolation.Name
	for _, name := range []string{now, input.DefaultStackName(bundle.Selector), ""} {
		if slices.ContainsFunc(steps, func(s Step) bool {
			id := s.ID()
			if name != now {
				id.Name = prefixOf(name) + strings.TrimPrefix(id.Name, prefixOf(now))
			}
			return liveNames.Has(id)
		}) {
			return name, true
		}
	}
	return "", false
}

func prefixOf(name string) string {
	if name == "" {
		return ""
	}
	return name + "-"
}
