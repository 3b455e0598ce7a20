package cli

import (
	"github.com/spf13/pflag"

	"github.com/kdeploy/kdeploy/internal/input"
)

func (t *templateFlags) registerIsolation(flags *pflag.FlagSet) {
	flags.BoolVar(&t.Isolate.Enabled, "isolate", false, "make the input a copy of its own for this selector, which can run beside other copies")
	textFlag(flags, &t.StackName, "name", "", "with --isolate, the `NAME` that starts the objects' names (default: the selector's values)")
	textFlag(flags, &t.Isolate.HostPattern, "host-pattern", "", "with --isolate, the `PATTERN` of public hosts, such as '{name}.{host}'")
	flags.Var(parsed{set: appendNames(&t.Isolate.Share)}, "share", "with --isolate, keep one `KIND/NAME` for all branches; may be repeated")
	flags.BoolVar(&t.Hooks, "hooks", false, "run Helm's and Argo CD's hooks as tasks, as --chart and --isolate do")
	flags.BoolVar(&t.RunTests, "run-tests", false, "run Helm's test hooks once the rollout is healthy")
}

func checkIsolation(opts input.Options) error {
	for _, each := range []struct {
		flag  string
		given bool
	}{{"--name", opts.StackName != ""}, {"--host-pattern", opts.Isolate.HostPattern != ""}, {"--share", len(opts.Isolate.Share) > 0}} {
		if each.given && !opts.Isolate.Enabled {
			return usageError{each.flag + " only applies to an isolated stack", "pass --isolate too"}
		}
	}
	switch {
	case opts.Isolate.Enabled && len(opts.Selector) == 0:
		return usageError{"--isolate needs a selector, which tells this copy from the others", "pass one, such as -l branch=login"}
	case opts.Isolate.Enabled && opts.Global:
		return usageError{"cluster-scoped objects cannot be isolated", "deploy them once for all branches, without --isolate"}
	case opts.RunTests && !opts.Hooks && !opts.Isolate.Enabled && opts.Chart.Path == "":
		return usageError{"--run-tests only applies where hooks are run", "pass --hooks too"}
	}
	return nil
}
