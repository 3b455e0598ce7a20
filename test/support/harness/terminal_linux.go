package harness

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/kdeploy/kdeploy/test/support/check"
)

// OpenTerminal makes a pseudo-terminal. The test reads and types at user, and a program opens path.
func (h *H) OpenTerminal() (user *os.File, path string) {
	h.t.Helper()
	user, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check.NoError(h.t, err)
	h.t.Cleanup(func() { check.NoError(h.t, user.Close()) })
	check.NoError(h.t, unix.IoctlSetPointerInt(int(user.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(user.Fd()), unix.TIOCGPTN)
	check.NoError(h.t, err)
	return user, fmt.Sprint("/dev/pts/", number)
}
