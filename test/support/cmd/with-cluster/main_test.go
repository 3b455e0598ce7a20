package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestRunsACommandAndLeavesNothing(t *testing.T) {
	record := filepath.Join(t.TempDir(), "kubeconfig-path")
	err := run("", []string{"sh", "-c", `echo "$KDEPLOY_TEST_KUBECONFIG" >"$0" &&
		kubectl --cache-dir "$0.cache" --context "$KDEPLOY_TEST_CONTEXT" get node simulated && exit 7`, record})
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exitCode(exit) != 7 {
		t.Fatalf("got %v, want exit status 7", err)
	}
	kubeconfig, err := os.ReadFile(record)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Dir(strings.TrimSpace(string(kubeconfig)))); !os.IsNotExist(err) {
		t.Errorf("the cluster's folder is still there: %v", err)
	}
}
