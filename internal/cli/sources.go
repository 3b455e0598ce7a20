package cli

import (
	"errors"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kdeploy/kdeploy/internal/input"
)

// registerSources adds the flags for kustomizations and charts. Each takes one word, as in kubectl and Helm.
func (t *templateFlags) registerSources(flags *pflag.FlagSet) {
	flags.VarP(parsed{set: func(dir string) error {
		if dir == "" {
			return errEmpty
		}
		return appendTo(&t.Kustomizations)(dir)
	}}, "kustomize", "k", "build the kustomization in `DIR`; may be repeated")
	flags.Var(parsed{set: func(path string) error {
		switch {
		case path == "":
			return errEmpty
		case t.Chart.Path != "":
			return errors.New("it is given twice; make the charts dependencies of one chart, or deploy them as two stacks")
		}
		t.Chart.Path = path
		return nil
	}}, "chart", "render the Helm chart at `PATH`, a folder or a .tgz")
	flags.Var(parsed{set: appendNames(&t.Chart.Values)}, "values", "a `FILE` of values for the chart; may be repeated, and the later wins")
	flags.Var(parsed{set: appendTo(&t.Chart.Set)}, "set", "set the chart's values, as `KEY=VALUE,...`; may be repeated")
	flags.Var(parsed{set: appendTo(&t.Chart.SetString)}, "set-string", "as --set, with `KEY=VALUE,...` always taken as strings")
	textFlag(flags, &t.Chart.ReleaseName, "release-name", "", "the chart's release `NAME` (default: the selector's values)")
	flags.BoolVar(&t.FillLabels, "fill-labels", false, "fill the selector's labels into every object and pod template that lacks them")
	flags.BoolVar(&t.SkipClusterScoped, "skip-cluster-scoped", false, "leave out cluster-scoped objects instead of refusing them")
	flags.BoolVar(&t.SkipNamespaced, "skip-namespaced", false, "leave out namespaced objects instead of refusing them")
}

func checkSources(opts input.Options) error {
	switch chart := opts.Chart; {
	case chart.Path == "" && len(chart.Values) > 0:
		return usageError{"--values is for a chart, and none is given", "pass --chart too; for templates, use --bindings @FILE"}
	case chart.Path == "" && len(chart.Set)+len(chart.SetString) > 0:
		return usageError{"--set and --set-string are for a chart, and none is given", "pass --chart too; for templates, use --bindings"}
	case chart.Path == "" && chart.ReleaseName != "":
		return usageError{"--release-name is for a chart, and none is given", "pass --chart too"}
	case slices.Contains(opts.Paths, "-") && slices.Contains(chart.Values, "-"):
		return usageError{"both -f and --values read standard input", "give one of them a file"}
	case opts.FillLabels && len(opts.Selector) == 0:
		return usageError{"--fill-labels has no selector to take labels from", "pass --selector too"}
	case opts.SkipClusterScoped && opts.SkipNamespaced:
		return usageError{"--skip-cluster-scoped and --skip-namespaced together leave nothing", "keep one"}
	}
	return nil
}

// checkScope refuses to skip the very objects that a deploy is for.
func checkScope(opts input.Options) error {
	switch {
	case opts.Global && opts.SkipClusterScoped:
		return usageError{"--skip-cluster-scoped leaves nothing of a cluster-scoped stack", "use --skip-namespaced"}
	case !opts.Global && opts.SkipNamespaced:
		return usageError{"--skip-namespaced leaves nothing of a namespaced stack", "use --skip-cluster-scoped, or give it to global-deploy"}
	}
	return nil
}
