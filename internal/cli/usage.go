package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kdeploy/kdeploy/internal/problem"
)

// usageError is a command line that makes no sense.
type usageError struct{ cause, remedy string }

func (e usageError) Error() string { return e.cause }

func (e usageError) problem(cmd *cobra.Command) problem.Problem {
	if e.remedy == "" {
		e.remedy = fmt.Sprintf("see `%s --help`", cmd.CommandPath())
	}
	return problem.Problem{Cause: e.cause, Remedy: e.remedy}
}

func didYouMean(word string, candidates []string, format string) string {
	if nearest := problem.Nearest(word, candidates); nearest != "" {
		return "did you mean " + fmt.Sprintf(format, nearest) + "?"
	}
	return ""
}

// otherProgramsWords are what people who come from kubectl or Helm will try first.
var otherProgramsWords = map[string]string{
	"apply": "deploy", "install": "deploy", "upgrade": "deploy", "delete": "destroy", "uninstall": "destroy",
	"ls": "list", "get": "list", "template": "render", "lint": "validate", "plan": "diff",
}

func unknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	word := args[0]
	if ours, known := otherProgramsWords[word]; known {
		word = ours
	}
	mistake := usageError{fmt.Sprintf("unknown command %q", args[0]), didYouMean(word, commandNames(root), "`%s`")}
	if word != args[0] {
		mistake.remedy = "did you mean `" + word + "`?"
	}
	return mistake
}

// flagHints name the way to do what a flag of some other program does.
var flagHints = map[string]string{
	"dry-run":     "`kdeploy diff` shows what a deploy would do",
	"entrypoint":  "use --command, or put the command after --",
	"set-file":    "put the value in a file for --values",
	"set-json":    "put the value in a file for --values",
	"set-literal": "use --set-string, with a backslash before each comma",
	"repo":        "fetch the chart with `helm pull`, and pass the .tgz to --chart",
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if !cmd.HasParent() && cmd.Flags().NArg() > 0 {
		return unknownCommand(cmd, cmd.Flags().Args())
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		cause := errors.Unwrap(invalid).Error()
		if invalid.GetFlag().Value.Type() == "bool" {
			cause = "it takes true or false"
		}
		cause, remedy, _ := strings.Cut(cause, "; ")
		return usageError{fmt.Sprintf("--%s: %s", invalid.GetFlag().Name, cause), remedy}
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	switch {
	case !ok:
		return usageError{cause: err.Error()}
	case unknown.GetSpecifiedShortnames() != "" && cmd.Name() == "run":
		return usageError{err.Error(), "put a command that has flags of its own after --"}
	case flagHints[unknown.GetSpecifiedName()] != "":
		return usageError{err.Error(), flagHints[unknown.GetSpecifiedName()]}
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, flag.Name)
		}
	})
	return usageError{err.Error(), didYouMean(unknown.GetSpecifiedName(), names, "--%s")}
}

// atMost refuses words beyond a command's positional arguments.
func atMost(n int, remedy string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) > n {
			return usageError{fmt.Sprintf("unexpected argument %q", args[n]), remedy}
		}
		return nil
	}
}
