package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kdeploy/kdeploy/internal/command"
	"github.com/kdeploy/kdeploy/internal/command/restart"
	"github.com/kdeploy/kdeploy/internal/result"
)

func (a *app) restartCommand() *cobra.Command {
	c := a.newClusterCommand()
	c.headline = func(where string) string { return "Restarting workloads in " + where }
	var opts restart.Options
	var noVerify bool
	cmd := &cobra.Command{
		Use:   "restart [NAMESPACE [CONTEXT]]",
		Short: "Replace the pods of annotated or named workloads",
		Long: `Replace the pods of Deployments, StatefulSets and DaemonSets, and wait until the new ones are healthy.

With no names it restarts those annotated kdeploy/restart or shipit.shopify.io/restart.
The next deploy neither undoes nor repeats the restart.`,
		Example: `  # One branch's annotated workloads
  kdeploy restart staging my-cluster --selector branch=login

  # By name, annotated or not
  kdeploy restart staging my-cluster --deployments login-web login-worker`,
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.Selector, opts.Verify = c.selector, !noVerify
			return c.run(cmd, args, func(ctx context.Context, env command.Env, res *result.Result) error {
				return restart.Run(ctx, env, opts, res)
			})
		},
	}
	flags := cmd.Flags()
	selectorFlag(flags, &c.selector, "restart only this stack's workloads, as `KEY=VALUE,...`")
	listFlag(flags, "deployments", "", "", "restart the Deployments with these `NAMES...`", appendNames(&opts.Deployments))
	listFlag(flags, "statefulsets", "", "", "restart the StatefulSets with these `NAMES...`", appendNames(&opts.StatefulSets))
	listFlag(flags, "daemonsets", "", "", "restart the DaemonSets with these `NAMES...`", appendNames(&opts.DaemonSets))
	verifyFlags(flags, &noVerify, "do not wait for the new pods")
	c.registerLockTimeout(flags)
	c.register(cmd)
	return cmd
}
