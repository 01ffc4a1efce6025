//go:build !race

package nonblock

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Read is syscall.Read for a descriptor that never blocks.
func Read(fd uintptr, b []byte) (int, error) { return transfer(syscall.SYS_READ, fd, b) }

func write(fd uintptr, b []byte) (int, error) { return transfer(syscall.SYS_WRITE, fd, b) }

// maxTransfer keeps a call short, since the garbage collector may have to wait for it.
const maxTransfer = 256 << 10

func transfer(call, fd uintptr, b []byte) (int, error) {
	for {
		n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(min(len(b), maxTransfer)))
		if errno == 0 {
			return int(n), nil
		} else if errno != syscall.EINTR {
			return 0, errno
		}
	}
}

// isQuiet reports whether a socket is known to be open and to have nothing to read.
func isQuiet(fd uintptr) bool {
	polled, noWait := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}, unix.Timespec{}
	ready, _, errno := syscall.RawSyscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&polled)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0)
	return errno == 0 && ready == 0
}
