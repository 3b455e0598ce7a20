// Command with-cluster starts the test cluster and its simulated node.
//
//	with-cluster COMMAND [ARG...]   run COMMAND against it, stop it, and exit as COMMAND did
//	with-cluster -exports FILE      stay up until interrupted, with the variables in FILE
//
// The variables are KUBECONFIG, the two that the harness reads, and a PATH that has kubectl.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kdeploy/kdeploy/test/support/simnode"
	"github.com/kdeploy/kdeploy/test/support/testcluster"
)

func main() {
	exports := flag.String("exports", "", "stay up until interrupted, and write export lines for a shell to this `file`")
	flag.Parse()
	if (*exports == "") == (flag.NArg() == 0) {
		fmt.Fprintln(os.Stderr, "usage: with-cluster COMMAND [ARG...]\n       with-cluster -exports FILE")
		os.Exit(2)
	}
	err := run(*exports, flag.Args())
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // a wrapped one is an installer's, not the command's
		os.Exit(exitCode(exit))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "with-cluster:", err)
		os.Exit(1)
	}
}

// exitCode reports death by a signal as a shell does.
func exitCode(exit *exec.ExitError) int {
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return exit.ExitCode()
}

func run(exports string, command []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	cluster, err := testcluster.Start(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if stopErr := cluster.Stop(); stopErr != nil {
			err = errors.Join(err, stopErr)
		}
	}()
	node, err := simnode.Start(ctx, cluster.Config)
	if err != nil {
		return err
	}
	defer node.Stop()

	tools, err := linkKubectl(ctx, cluster)
	if err != nil {
		return err
	}
	variables := []variable{
		{"KUBECONFIG", cluster.Kubeconfig},
		{testcluster.KubeconfigVariable, cluster.Kubeconfig},
		{testcluster.ContextVariable, testcluster.Context},
	}
	if exports != "" {
		return stayUp(ctx, exports, variables, tools)
	}
	return runCommand(ctx, command, append(variables, variable{"PATH", tools + ":" + os.Getenv("PATH")}))
}

type variable struct{ name, value string }

// linkKubectl returns a folder that holds kubectl alone, so that it hides nothing else on PATH.
func linkKubectl(ctx context.Context, cluster *testcluster.Cluster) (string, error) {
	kubectl, err := testcluster.Find(ctx, testcluster.Kubectl)
	if err != nil {
		return "", err
	}
	tools := filepath.Join(cluster.Dir, "bin")
	if err := os.Mkdir(tools, 0o755); err != nil {
		return "", err
	}
	return tools, os.Symlink(kubectl, filepath.Join(tools, "kubectl"))
}

func runCommand(ctx context.Context, command []string, variables []variable) error {
	// They go into our own environment so that the command is looked up on the new PATH.
	for _, v := range variables {
		if err := os.Setenv(v.name, v.value); err != nil {
			return err
		}
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd.Run()
}

func stayUp(ctx context.Context, path string, variables []variable, tools string) error {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	lines := fmt.Sprintf("export PATH=%s:\"$PATH\"\n", quote(tools))
	for _, v := range variables {
		lines += fmt.Sprintf("export %s=%s\n", v.name, quote(v.value))
	}
	if err := os.WriteFile(path, []byte(lines), 0o600); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "with-cluster: ready; source %s to use it, and interrupt process %d to stop it\n", path, os.Getpid())
	<-ctx.Done()
	return os.Remove(path)
}
