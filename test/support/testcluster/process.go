package testcluster

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
)

// watchdog leads the servers' process group. Its input is a pipe that only our process can
// write to, so it reads the end of it when we exit, even by SIGKILL, on Linux and macOS alike.
const watchdog = `trap '' HUP INT TERM; read -r _; rm -rf "$1"; kill -s KILL 0`

// processGroup holds processes that cannot outlive this one.
type processGroup struct {
	watchdog *exec.Cmd
	lifeline io.Closer
	members  []*process
	crashes  chan error
}

type process struct {
	cmd    *exec.Cmd
	killed atomic.Bool
	exited chan struct{}
}

// newProcessGroup starts an empty group, whose end also removes dir.
func newProcessGroup(dir string) (*processGroup, error) {
	cmd := exec.Command("/bin/sh", "-c", watchdog, "watchdog", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &processGroup{watchdog: cmd, lifeline: lifeline, crashes: make(chan error, 1)}, cmd.Start()
}

func (g *processGroup) start(program string, args []string, logPath string) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	p := &process{cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	// No ETCD_* setting, proxy or kubeconfig of the user's may reach a server.
	p.cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GOGC=200"}
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.watchdog.Process.Pid}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	g.members = append(g.members, p)
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait()
		if p.killed.Load() {
			return
		}
		select {
		case g.crashes <- fmt.Errorf("%s ended (%s):\n%s", filepath.Base(program), p.cmd.ProcessState, endOf(logPath)):
		default: // the first crash explains the others
		}
	}()
	return p, nil
}

func (g *processGroup) end() {
	for _, member := range g.members {
		member.kill()
	}
	_ = g.lifeline.Close()
	_ = g.watchdog.Wait() // it always ends by killing itself
}

func (p *process) kill() {
	p.killed.Store(true)
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.exited
}

func endOf(logPath string) string {
	log, err := os.ReadFile(logPath)
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-3000):])
}

// ProcessIDs are those of the servers that are running.
func (c *Cluster) ProcessIDs() (ids []int) {
	for _, p := range c.group.members {
		select {
		case <-p.exited:
		default:
			ids = append(ids, p.cmd.Process.Pid)
		}
	}
	return ids
}
