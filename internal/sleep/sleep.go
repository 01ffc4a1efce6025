// Package sleep has pauses: a sleep that a context can end, and a backoff.
package sleep

import (
	"context"
	"time"
)

// For sleeps for d. It reports false if ctx ends first.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
