package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kdeploy/kdeploy/internal/input"
	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/project"
	"github.com/kdeploy/kdeploy/internal/result"
)

const (
	mostLoaded = 40 // a repository can hold hundreds of charts
	mostNamed  = 6
)

// projectFile chooses the input, and returns the file for it once that has loaded.
func (s *setup) projectFile(ctx context.Context) ([]newFile, error) {
	namespace, err := s.chooseNamespace()
	if err != nil {
		return nil, err
	}
	var folders []folder
	candidates := []*candidate{{}}
	if !slices.ContainsFunc(s.Given, Key.isSource) {
		folders = survey(ctx)
		candidates = candidatesOf(folders)
	}
	if len(candidates) == 0 {
		return nil, problem.Problem{
			Cause:  "there are no Kubernetes manifests, no kustomization and no chart in this folder or below it",
			Remedy: "run init at the top of the repository, or name them with -f, -k or --chart",
		}
	}
	s.rank(ctx, candidates)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	best := candidates[0]
	if best.err != nil {
		s.sayOthers(candidates[1:])
		return nil, errors.Join(best.err, problem.Problem{
			Cause:  fmt.Sprintf("%s does not load as a copy for each branch, so nothing was written", best),
			Remedy: "mend that, give init the flag that is called for, or choose another input with -f, -k or --chart",
		})
	}
	added := s.addWhatItRequires(ctx, best, folders)
	s.sayChosen(ctx, best, added)
	s.sayOthers(candidates[1:])
	s.say("Namespace: %s.", namespace)
	s.sayLabel()
	s.nextSteps = append(s.nextSteps, "kdeploy deploy --stack "+stackName+"    # on each branch that is to run")
	return []newFile{{project.FileName, s.text(best.keys, mayHaveClusterScoped(best))}}, nil
}

// rank loads the likeliest candidates, and sorts them with the best first.
func (s *setup) rank(ctx context.Context, candidates []*candidate) {
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(b.scoreOfPlace(), a.scoreOfPlace()) })
	likeliest := candidates[:min(len(candidates), mostLoaded)]
	for _, c := range likeliest {
		c.keys = append(slices.DeleteFunc(c.keys, func(key Key) bool { return has(s.Given, key.Name) }), s.Given...)
		// A host such as example.com cannot take a prefix, so its branches get subdomains.
		if s.load(ctx, c); c.err != nil && strings.Contains(c.err.Error(), "--host-pattern") && !has(c.keys, "host-pattern") {
			c.keys = append(c.keys, Key{"host-pattern", []string{"{name}.{host}"}})
			s.load(ctx, c)
		}
	}
	slices.SortStableFunc(likeliest, func(a, b *candidate) int { return cmp.Compare(b.score(), a.score()) })
}

// load goes through the very text that would be written.
func (s *setup) load(ctx context.Context, c *candidate) {
	var chosen project.Stack
	file, err := project.Parse(project.FileName, []byte(s.text(c.keys, true)), s.Vocabulary)
	if err == nil {
		chosen, err = file.Stack(stackName)
	}
	if c.err = err; err == nil {
		c.bundle, c.err = s.Load(ctx, chosen)
	}
}

// mayHaveClusterScoped is also true for a custom kind, whose scope only the cluster knows.
func mayHaveClusterScoped(c *candidate) bool {
	return slices.ContainsFunc(c.bundle.Skipped, isClusterScoped) ||
		slices.ContainsFunc(c.bundle.Objects, func(object *manifest.Object) bool { return kube.IsCustom(kube.KindOf(object.Unstructured)) })
}

func isClusterScoped(skipped result.Resource) bool {
	return skipped.Message == input.SkippedAsClusterScoped
}
