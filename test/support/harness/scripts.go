package harness

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// scriptState is what one script's commands share.
type scriptState struct {
	h         *H
	key       Key
	snapshots map[string]*Snapshot
}

type scriptStateKey struct{}

func stateOf(ts *testscript.TestScript) *scriptState {
	return ts.Value(scriptStateKey{}).(*scriptState)
}

// Scripts runs every .txtar file in dir as a parallel subtest, each in a namespace of its own.
func Scripts(t *testing.T, dir string) {
	t.Helper()
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:                dir,
		Setup:              setUpScript,
		RequireUniqueNames: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"kdeploy":       programCommand("kdeploy"),
			"kubectl":       programCommand("kubectl"),
			"exits":         plainCommand(2, "exits CODE PROGRAM [ARG...]", exitsCommand),
			"eventually":    plainCommand(1, "eventually PROGRAM [ARG...]", eventuallyCommand),
			"expand":        plainCommand(1, "expand FILE...", expandCommand),
			"ejson-encrypt": plainCommand(1, "ejson-encrypt FILE...", encryptCommand),
			"snapshot":      plainCommand(1, "snapshot NAME [SELECTOR]", snapshotCommand),
			"unchanged":     plainCommand(1, "unchanged NAME", func(ts *testscript.TestScript, args []string) { changedCommand(ts, args[:1]) }),
			"changed":       plainCommand(2, "changed NAME 'deleted Kind/name'...", changedCommand),
		},
	})
}

func setUpScript(env *testscript.Env) error {
	h := onSharedCluster(env.T().(testing.TB), env.WorkDir)
	key := h.NewKey()
	env.Values[scriptStateKey{}] = &scriptState{h: h, key: key, snapshots: map[string]*Snapshot{}}

	kubectl, err := suite.kubectl()
	if err != nil {
		return err
	}
	tools := h.t.TempDir()
	env.Vars = append(env.Vars, h.WithEnv(
		"PATH="+tools+":"+os.Getenv("PATH"), "NS="+h.Namespace, "CTX="+h.Context,
		"PUBLIC_KEY="+key.Public, "PRIVATE_KEY="+key.Private, "KEYDIR="+key.Dir,
	).environment()...)
	return errors.Join(os.Symlink(h.Binary(), filepath.Join(tools, "kdeploy")), os.Symlink(kubectl, filepath.Join(tools, "kubectl")))
}

// programCommand is like exec, but a crash is never the failure that "!" expects.
func programCommand(program string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		switch code := exitCode(ts, program, args); {
		case negated && code == 0:
			ts.Fatalf("%s should have failed", program)
		case !negated && code != 0:
			ts.Fatalf("%s exited with %d", program, code)
		}
	}
}

func plainCommand(minArgs int, usage string, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < minArgs {
			ts.Fatalf("usage: %s", usage)
		}
		run(ts, args)
	}
}

func exitCode(ts *testscript.TestScript, program string, args []string) int {
	err := ts.Exec(program, args...)
	if crashReport.MatchString(ts.ReadFile("stderr")) {
		ts.Fatalf("%s crashed", program)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

func exitsCommand(ts *testscript.TestScript, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	if got := exitCode(ts, args[1], args[2:]); got != want {
		ts.Fatalf("%s exited with %d, want %d", args[1], got, want)
	}
}

func eventuallyCommand(ts *testscript.TestScript, args []string) {
	if !poll(func() bool { return exitCode(ts, args[0], args[1:]) == 0 }) {
		ts.Fatalf("%s never succeeded", args[0])
	}
}

func expandCommand(ts *testscript.TestScript, files []string) {
	for _, file := range files {
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(os.Expand(ts.ReadFile(file), ts.Getenv)), 0o644))
	}
}

func encryptCommand(ts *testscript.TestScript, files []string) {
	for _, file := range files {
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(stateOf(ts).key.Encrypt(ts.ReadFile(file))), 0o644))
	}
}

func snapshotCommand(ts *testscript.TestScript, args []string) {
	selector := ""
	if len(args) > 1 {
		selector = args[1]
	}
	state := stateOf(ts)
	state.snapshots[args[0]] = state.h.Snapshot(selector)
}

func changedCommand(ts *testscript.TestScript, args []string) {
	snapshot := stateOf(ts).snapshots[args[0]]
	if snapshot == nil {
		ts.Fatalf("there is no snapshot %s", args[0])
	}
	if err := snapshot.compare(args[1:]); err != nil {
		ts.Fatalf("%v", err)
	}
}
