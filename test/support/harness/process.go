package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kdeploy/kdeploy/test/support/check"
)

// Run runs "kdeploy VERB NAMESPACE CONTEXT ARGS…" to its end.
func (h *H) Run(verb string, args ...string) *Output {
	h.t.Helper()
	return h.Start(verb, args...).Wait()
}

// Start is Run in the background.
func (h *H) Start(verb string, args ...string) *Process {
	h.t.Helper()
	return h.StartKdeploy(slices.Concat([]string{verb, h.Namespace, h.Context}, args)...)
}

// Kdeploy runs kdeploy with exactly these arguments.
func (h *H) Kdeploy(args ...string) *Output {
	h.t.Helper()
	return h.StartKdeploy(args...).Wait()
}

// StartKdeploy is Kdeploy in the background.
func (h *H) StartKdeploy(args ...string) *Process {
	h.t.Helper()
	return h.StartProgram(h.Binary(), args...)
}

// Binary is the path of the kdeploy under test.
func (h *H) Binary() string {
	h.t.Helper()
	kdeploy, err := suite.kdeploy()
	check.NoError(h.t, err)
	return kdeploy
}

// Kubectl runs the real kubectl, whose default namespace is the test's.
func (h *H) Kubectl(args ...string) *Output {
	h.t.Helper()
	kubectl, err := suite.kubectl()
	check.NoError(h.t, err)
	return h.StartProgram(kubectl, args...).Wait()
}

// environment is all that a program gets: of the user's own, only PATH.
func (h *H) environment() []string {
	return slices.Concat([]string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + h.Home,
		"TMPDIR=" + h.Home,
		"KUBECONFIG=" + h.Kubeconfig,
		"GORACE=atexit_sleep_ms=0 halt_on_error=1",
	}, h.env)
}

// Process is a program that runs in the background, at most until its test ends.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr lockedBuffer
	exited         chan struct{}
}

// StartProgram starts any program in the test's folder and environment.
func (h *H) StartProgram(program string, args ...string) *Process {
	h.t.Helper()
	p := &Process{t: h.t, cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = h.Dir, h.environment(), &p.stdout, &p.stderr
	p.cmd.WaitDelay = 10 * time.Second // for a child that keeps the output open
	if h.stdin != "" {
		p.cmd.Stdin = strings.NewReader(h.stdin)
	}
	check.NoError(h.t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // ProcessState tells how it ended
	}()
	h.t.Cleanup(func() {
		_ = p.cmd.Process.Kill() // fails only if it has ended already
		<-p.exited
		if !h.t.Failed() {
			p.Wait() // a crash counts even if the test never looked
		}
	})
	return p
}

// crashReport matches what Go's runtime prints for a panic, a fatal error or a data race.
var crashReport = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|goroutine \d+ .*\[.*\]:)$`)

// Wait returns the output once the program has ended. A panic or a data race fails the test.
func (p *Process) Wait() *Output {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(waitLimit):
		p.output().fail("did not end")
	}
	output := p.output()
	if crashReport.MatchString(output.Stderr) {
		output.fail("crashed")
	}
	return output
}

// WaitFor returns once the program has printed text, on either stream.
func (p *Process) WaitFor(text string) *Process {
	p.t.Helper()
	poll(func() bool { return !p.Running() || p.output().has(text) })
	p.output().Has(text)
	return p
}

// Running reports whether the program has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal to the program, which must still be running.
func (p *Process) Signal(signal os.Signal) *Process {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.output().fail("could not be signalled: " + err.Error())
	}
	return p
}

// Kill ends the program with SIGKILL.
func (p *Process) Kill() *Output {
	p.t.Helper()
	return p.Signal(os.Kill).Wait()
}

func (p *Process) output() *Output {
	output := &Output{t: p.t, Code: -1, command: filepath.Base(p.cmd.Path) + " " + strings.Join(p.cmd.Args[1:], " ")}
	if !p.Running() {
		output.Code = p.cmd.ProcessState.ExitCode()
	}
	output.Stdout, output.Stderr = p.stdout.String(), p.stderr.String()
	return output
}

// lockedBuffer is a stream that can be read while it is being written.
type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *lockedBuffer) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func (t *lockedBuffer) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
