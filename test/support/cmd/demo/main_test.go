package main

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/test/example"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

// asDemo makes the test binary the demo itself, which saves linking another.
const asDemo = "KDEPLOY_TEST_AS_DEMO"

func TestMain(m *testing.M) {
	if os.Getenv(asDemo) != "" {
		main()
		return
	}
	harness.Main(m)
}

func TestDemoRunsEveryStepAndLeavesNothing(t *testing.T) {
	h := harness.New(t)
	temp := t.TempDir()
	demo := exec.CommandContext(t.Context(), os.Args[0], "-kdeploy", h.Binary())
	demo.Env = append(os.Environ(), asDemo+"=1", "TMPDIR="+temp, "KUBECONFIG="+h.Path("absent"))
	output, err := demo.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	rest := string(output)
	for _, text := range []string{
		"pods are simulated",
		"$ kdeploy deploy staging -f examples/notes -l branch=login --isolate\n", "db is the address of Service/search-db", "no stack is left",
		"$ kdeploy deploy staging -f deploy/shared --selector shared-resource=true\n",
		"$ kdeploy deploy staging -f deploy/branch --selector branch=main\n", "schema is up to date",
		"selector branch=login does not match", "$ rm ", "Deployment/login-worker",
		"$ kdeploy diff", "$ kdeploy restart", "$ kdeploy list", "$ kdeploy destroy", "Every check held",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", text, output)
		}
	}
	if strings.Contains(string(output), example.Password) {
		t.Errorf("the password is printed in:\n%s", output)
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v: %v", left, err)
	}
}

func TestDemoFailsWhenKdeployMisbehaves(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"fails":        {"exit 70", "exited with 70, not 0"},
		"does nothing": {"exit 0", "not true that the shared settings"},
		"never prunes": {`[ "$1" = deploy ] && set -- "$@" --no-prune; exec "$REAL" "$@"`, "not true that login-worker alone has gone"},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			keys, err := example.Copy(h.Dir)
			if err != nil {
				t.Fatal(err)
			}
			for public, private := range keys {
				h.Create(harness.Secret("ejson-keys", public+"="+private))
			}
			// A child writes it: a file that this process holds open while it forks cannot be run.
			h.WithStdin("#!/bin/sh\nREAL='"+h.Binary()+"'\n"+c.script+"\n").StartProgram("sh", "-c", "cat > faulty && chmod +x faulty").Wait().Succeeds()
			r := &runner{kdeploy: h.Path("faulty"), dir: h.Dir, kubeconfig: h.Kubeconfig, namespace: h.Namespace, cluster: h.Dynamic, out: io.Discard}
			if err := runSteps(t.Context(), r); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
		})
	}
}
