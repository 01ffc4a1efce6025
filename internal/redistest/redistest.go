// Package redistest gives tests a private, real Redis and a proxy that breaks
// connections to it on demand. Everything listens on loopback only.
package redistest

import "time"

// TB is the part of testing.TB that this package needs, so that programs other
// than tests can use it too. Fatalf must not return.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// patience bounds every wait. It is long because only a broken test reaches it.
const patience = 30 * time.Second

// eventually calls try until it succeeds, or returns its last error.
func eventually(try func() error) error {
	deadline := time.Now().Add(patience)
	for {
		err := try()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}
