package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kdeploy/kdeploy/internal/command"
	"github.com/kdeploy/kdeploy/internal/command/status"
	"github.com/kdeploy/kdeploy/internal/result"
)

func (a *app) listCommand() *cobra.Command {
	c := a.newClusterCommand()
	cmd := &cobra.Command{
		Use:   "list [NAMESPACE [CONTEXT]]",
		Short: "List the stacks in a namespace",
		Long:  "List the stacks in a namespace, each with its size, last result, revision, age, expiry and lock holder.",
		Example: `  kdeploy list staging my-cluster

  # One application's stacks, everywhere
  kdeploy list -A --selector app=shop`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.run(cmd, args, func(ctx context.Context, env command.Env, res *result.Result) error {
				res.Refused = false
				return status.List(ctx, env, c.selector, res)
			})
		},
	}
	selectorFlag(cmd.Flags(), &c.selector, "list only stacks with the labels `KEY=VALUE,...`")
	cmd.Flags().BoolVarP(&c.allNamespaces, "all-namespaces", "A", false, "list the stacks of every namespace")
	c.register(cmd)
	return cmd
}
