//go:build !linux

package embedded

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"go.uber.org/zap"
)

// processAttributes gives Redis its own process group, out of reach of a terminal's Ctrl-C.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

// watchDaemon stands in for Linux's parent-death signal: a shell that sends TERM to pid
// if its input ends without a line, as it does when the daemon is killed.
func watchDaemon(pid int, log *zap.Logger) (end func()) {
	cmd := exec.Command("/bin/sh", "-c", `read -r line || kill "$0"`, strconv.Itoa(pid))
	cmd.SysProcAttr = processAttributes()
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		log.Warn("if jobd is killed, the embedded Redis will run until its next start", zap.Error(err))
		return func() {}
	}
	return func() {
		_, _ = io.WriteString(input, "\n")
		_ = cmd.Wait()
	}
}

// shortPath is another name for dir, which is good until remove is called.
func shortPath(dir string) (path string, remove func(), err error) {
	private, err := os.MkdirTemp("/tmp", "jobd")
	if err != nil {
		return "", nil, err
	}
	path, remove = private+"/dir", func() { _ = os.RemoveAll(private) }
	if err := os.Symlink(dir, path); err != nil {
		remove()
		return "", nil, err
	}
	return path, remove, nil
}
