// Command kdeploy deploys one stack per branch into a shared Kubernetes namespace.
package main

import (
	"os"

	"github.com/kdeploy/kdeploy/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args, os.Stdin, os.Stdout, os.Stderr)) }
