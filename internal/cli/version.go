package cli

import (
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the Makefile.
var version string

func programVersion() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" && build.Main.Version != "(devel)" {
		return build.Main.Version
	}
	return "dev"
}

func (a *app) printVersion() error { return a.reporter.Print("kdeploy " + programVersion() + "\n") }

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  kdeploy version",
		Args:    atMost(0, ""),
		RunE:    func(*cobra.Command, []string) error { return a.printVersion() },
	}
}
