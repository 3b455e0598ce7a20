package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/internal/command"
	"github.com/kdeploy/kdeploy/internal/command/run"
	"github.com/kdeploy/kdeploy/internal/result"
)

func (a *app) runCommand() *cobra.Command {
	c := a.newClusterCommand()
	var opts run.Options
	c.headline = func(where string) string { return "Running PodTemplate/" + opts.Template + " in " + where }
	var noVerify bool
	cmd := &cobra.Command{
		Use:   "run [NAMESPACE [CONTEXT]] --template NAME [-- COMMAND ARGS...]",
		Short: "Run a one-off Pod from a live PodTemplate",
		Long: `Run a Pod from a PodTemplate that is in the namespace, stream its log, and report its exit code.

The command, arguments and variables go to the container named task-runner, or to the only one.`,
		Example: `  kdeploy run staging my-cluster --template login-console -- rake db:seed

  # The template's own command, with other arguments and one more variable
  kdeploy run staging my-cluster --template login-console --arguments 'db:migrate --trace' --env-vars VERBOSE=1`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				if opts.Command != nil || opts.Arguments != nil || dash == len(args) {
					return usageError{"-- must be followed by a command, which stands for both --command and --arguments", "give the command in one way"}
				}
				opts.Command, opts.Arguments, args = args[dash:dash+1], args[dash+1:], args[:dash]
			}
			if err := atMost(len(c.positional), "put the command after --, or its arguments in --arguments")(cmd, args); err != nil {
				return err
			}
			if opts.Template == "" {
				return usageError{"no PodTemplate is named", "pass --template NAME"}
			}
			opts.Verify = !noVerify
			return c.run(cmd, args, func(ctx context.Context, env command.Env, res *result.Result) error {
				return run.Run(ctx, env, opts, res)
			})
		},
	}
	flags := cmd.Flags()
	textFlag(flags, &opts.Template, "template", "f", "`NAME` of the PodTemplate")
	listFlag(flags, "command", "", "", "`WORDS...` to replace the container's command", appendTo(&opts.Command))
	flags.Var(parsed{set: func(text string) error {
		opts.Arguments = append([]string{}, strings.Fields(text)...)
		return nil
	}}, "arguments", "`TEXT`, split at spaces, to replace the container's arguments")
	flags.Var(parsed{set: func(text string) error { return addVariables(&opts.Env, text) }}, "env-vars", "add `NAME=VALUE,...` to the container's environment")
	verifyFlags(flags, &noVerify, "start the Pod and do not wait for it")
	c.register(cmd)
	return cmd
}

// addVariables never quotes its text, which may hold a secret.
func addVariables(env *[]corev1.EnvVar, text string) error {
	for i, pair := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' }) {
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return fmt.Errorf("item %d is not NAME=VALUE; a value cannot hold a comma", i+1)
		}
		*env = append(*env, corev1.EnvVar{Name: name, Value: value})
	}
	return nil
}
