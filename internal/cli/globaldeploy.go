package cli

import (
	"github.com/spf13/cobra"

	"github.com/kdeploy/kdeploy/internal/command/deploy"
)

func (a *app) globalDeployCommand() *cobra.Command {
	d := a.newDeployCommand(deploy.Run, true)
	d.headline = func(where string) string { return "Deploying global " + d.stackName() + " to " + where }
	return d.register(&cobra.Command{
		Use:   "global-deploy [CONTEXT] -f PATH... --selector KEY=VALUE",
		Short: "Deploy a stack of cluster-scoped objects",
		Long: `Deploy cluster-scoped objects, such as CRDs and cluster roles, as deploy does namespaced ones.

The stack's Lease is kept in the context's namespace, or in the one that -n names. Namespaces and
Nodes are never pruned, and CRDs and volumes only with --delete-data.`,
		Example: "  kdeploy global-deploy my-cluster -f config/deploy/cluster --selector app=platform",
	})
}
