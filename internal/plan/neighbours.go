package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/plan/neighbours"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// checkNeighbours compares the objects that the plan writes with the other stacks of the namespace.
func checkNeighbours(ctx context.Context, client *cluster.Client, p Plan) (neighbours.Findings, error) {
	if p.Scope.Global {
		return neighbours.Findings{}, nil
	}
	in := neighbours.Input{Selector: p.Scope.Selector, PVCs: p.earlierPVCs}
	if p.DiffOnly || !p.Life.Succeeded {
		in.Outside = p.outside
	}
	for _, s := range p.Steps {
		in.Objects, in.HasTasks = append(in.Objects, s.Source), in.HasTasks || s.IsTask()
		if s.Action.Changes() {
			in.Changed = append(in.Changed, s.Source)
			if s.hasNewPodLabels() {
				in.NewPods = append(in.NewPods, s.Source)
			}
		}
	}
	live, err := neighbours.Read(ctx, client, p.Catalog, in)
	return neighbours.Check(in, live), err
}

func (s *Step) hasNewPodLabels() bool {
	podLabels, makesPods := kube.PodLabels(s.Source.Unstructured)
	if !makesPods || s.Live == nil {
		return makesPods
	}
	had, _ := kube.PodLabels(s.Live)
	return !stack.Selector(podLabels).Matches(had)
}

func (p *Plan) addFindings(found neighbours.Findings) {
	for _, clash := range found.Clashes {
		if p.Strict {
			clash.Remedy += "; without --strict, or with --isolate --no-strict, this is a warning"
			p.refuse(clash)
		} else {
			p.warn(clash.Error())
		}
	}
	for _, warning := range found.Warnings {
		p.warn(warning.Error())
	}
	var outside []string
	for _, name := range found.Outside {
		outside = append(outside, name.String())
	}
	if len(outside) > 0 {
		p.Notes = append(slices.Clip(p.Notes), "Uses from outside the stack: "+strings.Join(outside, ", "))
	}
}
