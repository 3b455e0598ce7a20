package cli

import (
	"github.com/spf13/cobra"

	"github.com/kdeploy/kdeploy/internal/command/deploy"
)

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [NAMESPACE [CONTEXT]] -f PATH...",
		Short: "Show what deploy would change, and change nothing",
		Long: `Show the plan that deploy would carry out with the same arguments: a diff of each object as the
server would store it, then what would be pruned, and what kept and why.

It refuses what deploy would refuse, takes no lock and writes nothing. Secrets show which keys
change, never their values.`,
		Example: `  kdeploy diff staging my-cluster -f config/deploy/branch --selector branch=login

  # For a pull request's comment
  kdeploy diff staging -f config/deploy/branch --selector branch=login --summary diff.md`,
	}
	d := a.newDeployCommand(deploy.Diff, false)
	cmd.Flags().BoolVar(&a.exitOnChanges, "exit-code", false, "exit with 2 if deploy would change anything")
	cmd.Flags().BoolVar(&d.templates.Global, "global", false, "show what global-deploy would do; the only argument is then the context")
	return d.register(cmd)
}
