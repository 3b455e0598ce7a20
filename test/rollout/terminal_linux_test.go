package rollout_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestTerminalGetsALiveView(t *testing.T) {
	t.Parallel()
	colour := regexp.MustCompile(`\x1b\[[0-9;]*m`)
	for name, noColour := range map[string]string{"in colour": "", "with NO_COLOR": "1"} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			write(h, unschedulable(harness.Deployment("web")))
			screen, path := h.OpenTerminal()
			terminal, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
			check.NoError(t, err)
			command := exec.CommandContext(t.Context(), h.Binary(), "deploy", "-f", h.Path("app"), "-l", selector, "--global-timeout", "3m")
			command.Env = []string{"HOME=" + h.Home, "KUBECONFIG=" + h.Kubeconfig, "TERM=xterm", "NO_COLOR=" + noColour}
			command.Stdout, command.Stderr = terminal, terminal
			check.NoError(t, command.Start())
			check.NoError(t, terminal.Close())

			// The view shows how long the object has been awaited, and why.
			view := regexp.MustCompile(`Deployment/web \([1-9]\w*\): 1 of 1 replicas updated`)
			var shown strings.Builder
			for lines := bufio.NewScanner(io.TeeReader(screen, &shown)); lines.Scan(); {
				if view.MatchString(lines.Text()) && h.Exists("Deployment/web") {
					h.Delete("Deployment/web")
				}
			}
			_ = command.Wait()

			text := shown.String()
			lines := strings.Split(strings.TrimSpace(colour.ReplaceAllString(text, "")), "\n")
			if command.ProcessState.ExitCode() != 1 || !strings.HasPrefix(lines[len(lines)-1], "Result: FAILURE") {
				t.Errorf("the result should come last, and the exit code be 1: %q", text)
			}
			if redrawn := strings.Contains(text, "\x1b[J"); !redrawn || colour.MatchString(text) != (noColour == "") {
				t.Errorf("want a view that is drawn again, %s: %q", name, text)
			}
		})
	}
}
