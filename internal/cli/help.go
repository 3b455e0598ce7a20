package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const helpWidth = 100

var programInExample = regexp.MustCompile(`(^|[\s(])kdeploy `)

func help(cmd *cobra.Command) string {
	return strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short)) + "\n\n" + usage(cmd)
}

func usage(cmd *cobra.Command) string {
	var text strings.Builder
	section := func(title, body string) {
		if body != "" {
			fmt.Fprintf(&text, "%s:\n%s\n\n", title, strings.TrimRight(body, "\n"))
		}
	}
	if cmd.HasAvailableSubCommands() {
		section("Usage", "  "+cmd.CommandPath()+" COMMAND [flags]")
	} else {
		section("Usage", "  "+cmd.UseLine())
	}
	section("Examples", programInExample.ReplaceAllString(cmd.Example, "${1}"+cmd.Root().DisplayName()+" "))
	for _, group := range cmd.Groups() {
		section(group.Title, commandList(cmd, group.ID))
	}
	section("Commands", commandList(cmd, ""))

	own, connection := pflag.NewFlagSet("", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
	own.SortFlags = false
	var others []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		switch {
		case flag.Hidden || flag.Name == "help":
		case flag.Annotations[connectionAnnotation] == nil:
			own.AddFlag(flag)
		case everydayConnectionFlags[flag.Name] != "":
			connection.AddFlag(flag)
		default:
			others = append(others, "--"+flag.Name)
		}
	})
	section("Flags", own.FlagUsagesWrapped(helpWidth))
	if connection.HasFlags() {
		section("Connection flags, as in kubectl", connection.FlagUsagesWrapped(helpWidth)+wrapWords(append([]string{"Also:"}, others...)))
	}
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(&text, "`%s COMMAND --help` explains a command.", cmd.CommandPath())
	}
	return strings.TrimRight(text.String(), "\n") + "\n"
}

func commandList(parent *cobra.Command, group string) string {
	var text strings.Builder
	for _, cmd := range parent.Commands() {
		if cmd.GroupID == group && !cmd.Hidden {
			fmt.Fprintf(&text, "  %-15s%s\n", cmd.Name(), cmd.Short)
		}
	}
	return text.String()
}

func wrapWords(words []string) string {
	lines := []string{" "}
	for _, word := range words {
		if len(lines[len(lines)-1])+1+len(word) > helpWidth {
			lines = append(lines, " ")
		}
		lines[len(lines)-1] += " " + word
	}
	return strings.Join(lines, "\n")
}
