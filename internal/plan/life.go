package plan

import (
	"fmt"
	"slices"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/input"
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
	was, now := live.Record.Life.Name, bundle.Isolation.Name
	if was == now {
		return nil
	}
	members := live.members(bundle.Selector)
	// Without a record, only the objects can show which name the stack has.
	sameNames := live.Record.Result == "" && slices.ContainsFunc(steps, func(s Step) bool {
		return slices.ContainsFunc(members, func(object cluster.Object) bool { return object.ID() == s.ID() })
	})
	if len(members) == 0 && len(live.Record.PVCs) == 0 || sameNames {
		return nil
	}
	before, flags := "without --isolate", "leave out --isolate"
	if was != "" {
		before, flags = "with --isolate under the name "+was, "pass --isolate --name "+was
	}
	return problem.Problem{
		Cause:  fmt.Sprintf("%s was deployed %s, and this deploy would rename its objects and start it again without its data", stack.Name(bundle.Selector.String()), before),
		Remedy: flags + "; or first remove the stack with `kdeploy destroy --delete-data`",
	}
}
