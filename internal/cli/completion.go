package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/internal/stack/lease"
)

// completionTimeout is all that a shell's user will wait for a cluster.
const completionTimeout = 3 * time.Second

func (c *clusterCommand) registerCompletion(cmd *cobra.Command) {
	completers := map[string]cobra.CompletionFunc{
		"context": func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			contexts, _ := c.contexts()
			return contexts, cobra.ShellCompDirectiveNoFileComp
		},
		"namespace": c.completeFromCluster(namespaceNames),
		"selector":  c.completeFromCluster(stackSelectors),
		"output":    cobra.FixedCompletions([]string{formatText, formatJSON}, cobra.ShellCompDirectiveNoFileComp),
	}
	for name, complete := range completers {
		_ = cmd.RegisterFlagCompletionFunc(name, complete) // fails only for a command without that flag
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, partial string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(c.positional) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completers[c.positional[len(args)]](cmd, args, partial)
	}
}

// completeFromCluster offers nothing if the cluster cannot say: a shell has no place for errors.
func (c *clusterCommand) completeFromCluster(list func(context.Context, *cluster.Client) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if takeArguments(cmd.Flags(), args, c.positional...) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		opts, err := c.options()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		client, err := cluster.Connect(opts)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		return slices.Sorted(slices.Values(list(ctx, client))), cobra.ShellCompDirectiveNoFileComp
	}
}

func namespaceNames(ctx context.Context, client *cluster.Client) (names []string) {
	namespaces, _ := client.ListMetadata(ctx, cluster.Namespaces, "")
	for _, namespace := range namespaces {
		names = append(names, namespace.Name)
	}
	return names
}

func stackSelectors(ctx context.Context, client *cluster.Client) (selectors []string) {
	leases, _ := lease.List(ctx, client)
	for _, each := range leases {
		// A shell would be handed whatever someone had written into a record.
		if _, err := stack.ParseSelector(each.Selector); err == nil {
			selectors = append(selectors, each.Selector)
		}
	}
	return selectors
}
