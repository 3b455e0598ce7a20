package cli

import (
	"github.com/spf13/cobra"

	"github.com/kdeploy/kdeploy/internal/slug"
)

func (a *app) slugCommand() *cobra.Command {
	var longest int
	cmd := &cobra.Command{
		Use:   "slug NAME",
		Short: "Turn a branch name into one that Kubernetes accepts",
		Long: `Turn any branch name into a DNS label that starts with a letter, as the template function slug does.

A name that already is one stays as it is. Any other gains a hash, so that two never collide.`,
		Example: `  kdeploy slug 'Fix/Login_#2'
  kdeploy slug --max 30 -- "$BRANCH"`,
		Args: atMost(1, "put the name in quotes"),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError{"no name is given", "if it comes from a variable, check that the variable is set"}
			}
			made, err := slug.Make(args[0], longest)
			if err != nil {
				return err
			}
			return a.reporter.Print(made + "\n")
		},
	}
	cmd.Flags().IntVar(&longest, "max", slug.DefaultMax, "at most `N` characters")
	return cmd
}
