// Package nonblock reads and writes descriptors that never block, such as sockets and the pipes in Go's poller.
//
// Go prepares for any system call to block. If the process was idle, that includes waking the runtime's monitor
// thread. A busy queue is idle twice in each exchange, and those wake-ups would cost more than its reads and writes do.
package nonblock

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// Stream is a descriptor in Go's poller. It obeys the deadlines of its file or connection.
type Stream struct{ Conn syscall.RawConn }

// Read waits in the poller until there are bytes.
func (s Stream) Read(b []byte) (n int, err error) {
	if len(b) == 0 {
		return 0, nil
	}
	waitErr := s.Conn.Read(func(fd uintptr) bool {
		n, err = Read(fd, b)
		return !errors.Is(err, syscall.EAGAIN)
	})
	switch {
	case waitErr != nil:
		return 0, waitErr
	case err != nil:
		return 0, os.NewSyscallError("read", err)
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

// TryWrite writes as many of the bytes as fit at once, and returns how many those were.
func (s Stream) TryWrite(b []byte) (n int, err error) {
	waitErr := s.Conn.Write(func(fd uintptr) bool {
		n, err = write(fd, b)
		return true
	})
	switch {
	case waitErr != nil:
		return 0, waitErr
	case err != nil && !errors.Is(err, syscall.EAGAIN):
		return 0, os.NewSyscallError("write", err)
	}
	return max(n, 0), nil
}
