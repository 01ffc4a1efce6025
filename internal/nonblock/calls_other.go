//go:build !linux || race

package nonblock

import "syscall"

// Read is syscall.Read. Other systems have no stable numbers for their calls, and the race detector has to see them.
func Read(fd uintptr, b []byte) (int, error) { return syscall.Read(int(fd), b) }

func write(fd uintptr, b []byte) (int, error) { return syscall.Write(int(fd), b) }

func isQuiet(uintptr) bool { return false }
