package embedded

import (
	"fmt"
	"os"
	"syscall"

	"go.uber.org/zap"
)

// processAttributes gives Redis its own process group, out of reach of a terminal's
// Ctrl-C, and has it shut down cleanly if the daemon is killed.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

// watchDaemon has nothing to add to the parent-death signal.
func watchDaemon(int, *zap.Logger) (end func()) { return func() {} }

// shortPath is another name for dir, which is good until remove is called.
func shortPath(dir string) (path string, remove func(), err error) {
	folder, err := os.Open(dir)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprint("/proc/self/fd/", folder.Fd()), func() { _ = folder.Close() }, nil
}
