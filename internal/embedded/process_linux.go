package embedded

import "syscall"

// processAttributes gives Redis its own process group, out of reach of a terminal's
// Ctrl-C, and has it shut down cleanly if the daemon is killed.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
