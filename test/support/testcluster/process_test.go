package testcluster

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/check"
)

const ownerVariable = "TESTCLUSTER_OWNER_DIR"

// TestMain doubles as the owner of a process group, for a test to kill.
func TestMain(m *testing.M) {
	dir := os.Getenv(ownerVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	group, err := newProcessGroup(dir)
	if err == nil {
		_, err = group.start("/bin/sh", []string{"-c", "echo started; exec sleep 600"}, dir+".fifo")
	}
	if err == nil {
		_, err = io.ReadAll(os.Stdin)
	}
	panic(fmt.Sprint("the owner of ", group.watchdog.Process.Pid, " gives up: ", err))
}

func TestNothingOutlivesItsOwner(t *testing.T) {
	for _, fate := range []string{"killed", "panics"} {
		t.Run(fate, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "cluster")
			check.NoError(t, os.Mkdir(dir, 0o700))
			// The member's log is a pipe, which reaches its end only when the member is dead.
			check.NoError(t, syscall.Mkfifo(dir+".fifo", 0o600))
			owner := exec.CommandContext(t.Context(), os.Args[0])
			owner.Env = append(owner.Environ(), ownerVariable+"="+dir)
			stdin, err := owner.StdinPipe()
			check.NoError(t, err)
			check.NoError(t, owner.Start())
			pipe, err := os.Open(dir + ".fifo")
			check.NoError(t, err)
			log := bufio.NewReader(pipe)
			_, err = log.ReadString('\n')
			check.NoError(t, err)

			if fate == "killed" {
				check.NoError(t, owner.Process.Kill())
			} else {
				check.NoError(t, stdin.Close())
			}
			_, err = io.ReadAll(log)
			check.NoError(t, err)
			if _, err := os.Stat(dir); !os.IsNotExist(err) {
				t.Errorf("the group's folder is still there: %v", err)
			}
			if owner.Wait() == nil {
				t.Error("the owner ended normally")
			}
		})
	}
}

func TestCrashIsReportedWithItsLog(t *testing.T) {
	dir := t.TempDir()
	group, err := newProcessGroup(dir)
	check.NoError(t, err)
	defer group.end()
	_, err = group.start("/bin/sh", []string{"-c", "echo port is taken; exit 4"}, filepath.Join(dir, "log"))
	check.NoError(t, err)
	if crash := (<-group.crashes).Error(); !strings.Contains(crash, "exit status 4") || !strings.Contains(crash, "port is taken") {
		t.Error(crash)
	}
}
