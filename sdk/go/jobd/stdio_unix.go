//go:build unix

package jobd

import (
	"errors"
	"os"
	"syscall"
)

// takeStdio moves stdin and stdout to descriptors that no child process inherits.
func takeStdio() (in, out *os.File, err error) {
	empty, err := os.Open(os.DevNull)
	if err != nil {
		return nil, nil, err
	}
	defer empty.Close()
	in, inErr := replace(syscall.Stdin, int(empty.Fd()), "stdin")
	out, outErr := replace(syscall.Stdout, syscall.Stderr, "stdout")
	return in, out, errors.Join(inErr, outErr)
}

// replace points fd at the file of another descriptor, and returns the file that it had.
func replace(fd, with int, name string) (*os.File, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	moved, err := syscall.Dup(fd)
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(moved)
	return os.NewFile(uintptr(moved), name), dup2(with, fd)
}
