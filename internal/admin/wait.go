package admin

import (
	"context"
	"math/rand/v2"
	"time"

	"jobd/internal/limit/lock"
	"jobd/internal/sleep"
	"jobd/internal/store"
)

const retryPause = 100 * time.Millisecond

// persist calls try, which has to be safe to repeat, until it succeeds or patience
// runs out. It also waits for a Redis that is away.
func persist(ctx context.Context, patience time.Duration, try func() (done bool, pause time.Duration, err error)) (bool, error) {
	for deadline := time.Now().Add(patience); ; {
		done, pause, err := try()
		left := time.Until(deadline)
		if done || left <= 0 || err != nil && !store.Transient(err) {
			return done, err
		}
		if err != nil {
			pause = retryPause
		}
		if !sleep.For(ctx, min(pause, left)) {
			return false, context.Cause(ctx)
		}
	}
}

// AcquireLock waits up to patience for a lock.
// After an error the lock may have been taken all the same, so the caller releases it.
func AcquireLock(ctx context.Context, l *lock.Lock, ttl, patience time.Duration) (bool, error) {
	return persist(ctx, patience, func() (bool, time.Duration, error) {
		call, cancel := context.WithTimeout(ctx, ttl/2) // a later answer leaves no time to extend it
		defer cancel()
		won, err := l.Acquire(call)
		return won, retryPause/2 + rand.N(retryPause), err
	})
}
