//go:build !linux

package child

import (
	"os"
	"syscall"
	"time"
)

func executable() (string, error) { return os.Executable() }

func anonymousFile() (*os.File, error) {
	file, err := os.CreateTemp("", "jobd-groups-")
	if err == nil {
		_ = os.Remove(file.Name())
	}
	return file, err
}

func pipe(bool) (r, w *os.File, err error) { return os.Pipe() }

func (p *Process) attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func (p *Process) reap() (syscall.WaitStatus, error) { return p.reapBlocking() }

// survey knows only what kill(2) said: without /proc, a process that left its group is not found.
func (f family) survey(signalled bool) (inGroup bool, strays []int) { return signalled, nil }

// IdleTime is not known without /proc.
func IdleTime() (idle time.Duration, known bool) { return 0, false }
