package jobd

import "syscall"

// Linux on arm64 has only dup3.
func dup2(from, to int) error { return syscall.Dup3(from, to, 0) }
