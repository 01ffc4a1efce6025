package admin

import (
	"context"
	"math/rand/v2"
	"time"

	"jobd/internal/lock"
	"jobd/internal/queue"
)

const retryPause = 100 * time.Millisecond

// persist calls try, which has to be safe to repeat, until it succeeds or patience
// runs out. It also waits for a Redis that is away.
func persist(ctx context.Context, patience time.Duration, try func() (done bool, pause time.Duration, err error)) (bool, error) {
	for deadline := time.Now().Add(patience); ; {
		done, pause, err := try()
		left := time.Until(deadline)
		if done || left <= 0 || err != nil && !queue.Transient(err) {
			return done, err
		}
		if err != nil {
			pause = retryPause
		}
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-time.After(min(pause, left)):
		}
	}
}

// AcquireLock waits up to patience for a lock, and returns the time from which its ttl counts.
// After an error the lock may be held all the same, so the caller releases it.
func AcquireLock(ctx context.Context, l *lock.Lock, ttl, patience time.Duration) (won bool, since time.Time, err error) {
	won, err = persist(ctx, patience, func() (bool, time.Duration, error) {
		since = time.Now()
		call, cancel := context.WithTimeout(ctx, ttl/2) // a later answer leaves no time to extend it
		defer cancel()
		won, err := l.Acquire(call)
		return won, retryPause/2 + rand.N(retryPause), err
	})
	return won, since, err
}
