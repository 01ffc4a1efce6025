//go:build !unix

package jobd

import "os"

// takeStdio can redirect only Go's own prints here. jobd does not run on such a system, but a producer or a test may.
func takeStdio() (in, out *os.File, err error) {
	in, out = os.Stdin, os.Stdout
	os.Stdout = os.Stderr
	return in, out, nil
}
