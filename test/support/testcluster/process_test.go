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
			must(t, os.Mkdir(dir, 0o700))
			// The member's log is a pipe, which reaches its end only when the member is dead.
			must(t, syscall.Mkfifo(dir+".fifo", 0o600))
			owner := exec.CommandContext(t.Context(), os.Args[0])
			owner.Env = append(owner.Environ(), ownerVariable+"="+dir)
			stdin, err := owner.StdinPipe()
			must(t, err)
			must(t, owner.Start())
			pipe, err := os.Open(dir + ".fifo")
			must(t, err)
			log := bufio.NewReader(pipe)
			_, err = log.ReadString('\n')
			must(t, err)

			if fate == "killed" {
				must(t, owner.Process.Kill())
			} else {
				must(t, stdin.Close())
			}
			_, err = io.ReadAll(log)
			must(t, err)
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
	must(t, err)
	defer group.end()
	_, err = group.start("/bin/sh", []string{"-c", "echo port is taken; exit 4"}, filepath.Join(dir, "log"))
	must(t, err)
	if crash := (<-group.crashes).Error(); !strings.Contains(crash, "exit status 4") || !strings.Contains(crash, "port is taken") {
		t.Error(crash)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
