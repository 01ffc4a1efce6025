//go:build !linux

package embedded

import "syscall"

// processAttributes gives Redis its own process group, out of reach of a terminal's
// Ctrl-C. There is no parent-death signal here, so a killed daemon's Redis runs until
// the next daemon replaces it.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
