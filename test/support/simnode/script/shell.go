package script

import (
	"fmt"
	"strings"
)

// What the command from Shell expects of its container.
const (
	// ReadyFile exists while the container is ready, for a probe to test.
	ReadyFile = "/tmp/ready"
	// StateDir must survive a restart, for CrashOnce.
	StateDir = "/sim/state"
	// AnnotationsFile must list the pod's annotations, for Hold and CrashUntilReleased.
	AnnotationsFile = "/sim/pod/annotations"
)

// Shell is a busybox sh program that does what the script says. The verbs that keep a container
// from starting are left to its spec. Unless the script ends it, a long-running container keeps running.
func (s Script) Shell(longRunning bool) string {
	var lines []string
	// As on the simulated node, readiness shows only while the container waits.
	showReadiness := "touch " + ReadyFile
	for _, step := range s {
		switch step.Verb {
		case Log:
			lines = append(lines, `printf '%s\n' `+shellWord(step.Text))
		case Count:
			lines = append(lines, fmt.Sprint("seq ", step.Number))
		case Sleep:
			lines = append(lines, showReadiness, fmt.Sprintf("sleep %.3f", step.Duration.Seconds()))
		case Hold:
			lines = append(lines, showReadiness,
				fmt.Sprintf("until grep -q '^%s=' %s; do sleep 0.2; done", ReleaseAnnotation, AnnotationsFile))
		case Unready:
			showReadiness = "rm -f " + ReadyFile
		case Ready:
			showReadiness = "touch " + ReadyFile
		case Exit:
			return strings.Join(append(lines, fmt.Sprint("exit ", step.Number)), "\n")
		case CrashOnce:
			lines = append(lines, fmt.Sprintf("if mkdir %s/crashed 2>/dev/null; then exit 1; fi", StateDir))
		case CrashUntilReleased:
			lines = append(lines, fmt.Sprintf("grep -q '^%s=' %s || exit 1", ReleaseAnnotation, AnnotationsFile))
		case OOM:
			return strings.Join(append(lines, "exec tail /dev/zero"), "\n")
		case FailStart, FailPull, FailPullOnce:
		}
	}
	if longRunning {
		lines = append(lines, showReadiness, "exec sleep 999999999")
	}
	return strings.Join(lines, "\n")
}

func shellWord(text string) string {
	return Expand("'"+strings.ReplaceAll(text, "'", `'\''`)+"'", func(name string) string {
		switch name {
		case "command":
			name = "0"
		case "args":
			name = "*"
		}
		return `'"${` + name + `}"'`
	})
}
